// For a library that is known only by its name, and by what it links.
int opdock_stand_in(void) { return 0; }
