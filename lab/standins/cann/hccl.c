/* libhccl.so. Like the real one, it needs whichever libascend_hal.so the loader finds first. */
const char *halLabFolder(void);

const char *hcclLabFolder(void) { return halLabFolder(); }
