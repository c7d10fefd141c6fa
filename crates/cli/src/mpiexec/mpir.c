/* The symbols of the MPIR Process Acquisition Interface, which fixes their names and types. They are in C, with debug
 * information, because debuggers look the types up. mpir.rs fills them in. */

typedef struct MPIR_PROCDESC {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_debug_state;
volatile int MPIR_being_debugged;
/* These two tell by their presence that this process is no rank, and that it releases the ranks by itself. */
int MPIR_i_am_starter = 1;
int MPIR_partial_attach_ok = 1;

void MPIR_Breakpoint(void) {}
