/* libascend_hal.so. Built with -DSTUB it is the link-time stub in CANN's devlib; without, the node's driver. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

/* The folder with the node's name and the socket of the lab's fabric. */
const char *halLabFolder(void)
{
#ifdef STUB
    return NULL;
#else
    static char folder[4096];
    Dl_info self;
    dladdr(halLabFolder, &self);
    snprintf(folder, sizeof folder, "%s/../lab", dirname(strdup(self.dli_fname)));
    return folder;
#endif
}
