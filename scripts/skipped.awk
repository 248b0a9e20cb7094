# Lists skipped cmocka cases from CTest's log, since CTest counts their programs as passed.
/^[0-9]+\/[0-9]+ Test: / { program = $3; device = ""; absent = 0 }
/^On .*:$/ { device = " on " substr($2, 1, length($2) - 1); absent = 0 }
/^[^ ]+ is skipped: / { print program ": " $0; absent = 1 }
/^\[ RUN +\] / { running = $4 }
/^\[ +SKIPPED \] / && $4 == running && !absent { print program ": " running " is skipped" device }
/^\[=+\] [0-9]+ test/ { running = "" }
