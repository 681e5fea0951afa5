/* Exports one command from the library that the installed commands share. The build names ENTRY, and has
 * renamed the command's main() to COMMAND_MAIN. */
int COMMAND_MAIN(int argc, char** argv);

int ENTRY(int argc, char** argv) { return COMMAND_MAIN(argc, argv); }
