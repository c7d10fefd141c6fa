//! `ferry info`.

use crate::bash;

#[test]
fn libraries_are_looked_for() {
    bash("mkdir lib; touch lib/libmpi.so.12; ferry info | grep libmpi.so | tr -s ' '; ferry info --prefix")
        .prints(" mpich PREFIX/lib/libmpi.so.12\n openmpi PREFIX/lib/libmpi.so.40 (missing)\nPREFIX\n");
    bash("ferry info --all").says(2, &["--prefix"]);
}

#[test]
fn settings_show_the_value_in_force() {
    let outcome = bash("FERRY_EAGER_LIMIT=1K FERRY_SPIN_TIME=soon ferry info | grep -E 'EAGER|SPIN' | tr -s ' '");
    let shown = &outcome.says(0, &["FERRY_SPIN_TIME", "soon"]).stdout;
    assert_eq!(shown, " FERRY_EAGER_LIMIT 1K (set; the default is 128K)\n FERRY_SPIN_TIME 4ms\n");
}

#[test]
fn the_transport_follows_the_settings() {
    let within = |settings| bash(&format!("{settings} ferry info | grep 'within a host'")).stdout;
    assert!(within("").contains("shared memory"));
    assert!(within("FERRY_TRANSPORT=tcp").contains("TCP, since FERRY_TRANSPORT is tcp"));
    let without_library = within("FERRY_TRANSPORT=fabric FERRY_FABRIC_LIBRARY=./absent.so");
    assert!(without_library.contains("nothing") && without_library.contains("absent.so"));
}
