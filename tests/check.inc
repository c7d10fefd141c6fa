! What the Fortran test programs share. Include it after `contains`.
      subroutine check(holds, what)
        logical, intent(in) :: holds
        character(len=*), intent(in) :: what
        if (.not. holds) then
          print *, 'expected ', what
          error stop 1
        end if
      end subroutine
