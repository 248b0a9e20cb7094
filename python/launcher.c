/* In the Python package, the command's own main lives in the shared library. */
int tl_command_main(int argc, char **argv);

int main(int argc, char **argv) { return tl_command_main(argc, argv); }
