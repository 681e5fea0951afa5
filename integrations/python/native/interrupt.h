/* Python runs its signal handlers only between calls, so during a call that waits, Ctrl-C is handled here. */
#include <fttt/fttt.h>

/* For the main thread. If it returns true, then until stop_watching() SIGINT interrupts `device` before
 * Python's handler gets it. It returns false for NULL. */
bool watch_for_ctrl_c(ft_tt_device* device);
void stop_watching(void);
