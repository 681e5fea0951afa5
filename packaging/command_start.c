/* All that an installed command holds. See command_entry.c. */
int ENTRY(int argc, char** argv);

int main(int argc, char** argv) { return ENTRY(argc, argv); }
