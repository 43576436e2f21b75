/* Stands for a vendor's library. */
const char* driver_name(void) { return DRIVER_NAME; }
