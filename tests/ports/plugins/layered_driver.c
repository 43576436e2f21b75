/* Stands for a vendor's library that needs another. */
const char* firmware_name(void);

const char* driver_name(void) { return firmware_name(); }
