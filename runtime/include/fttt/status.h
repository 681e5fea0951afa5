/* Status codes, error messages and logging. */
#ifndef FTTT_STATUS_H
#define FTTT_STATUS_H

/** The release that these headers belong to. */
#define FT_TT_VERSION_MAJOR 0
#define FT_TT_VERSION_MINOR 2
#define FT_TT_VERSION_PATCH 0

#define FT_TT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/** The status codes that functions return. Later releases may add negative values. */
enum {
  FT_TT_OK = 0,
  FT_TT_ERROR = -1,      /**< none of the causes below */
  FT_TT_ENOMEM = -2,     /**< out of host memory or card DRAM */
  FT_TT_EINVAL = -3,     /**< a bad argument or a malformed file */
  FT_TT_EIO = -4,        /**< a file or the device failed */
  FT_TT_ENODEV = -5,     /**< no such device, or the card was lost */
  FT_TT_EPERM = -6,      /**< not permitted */
  FT_TT_EUNAVAIL = -7,   /**< this host or board lacks what is needed */
  FT_TT_ENOTFOUND = -8,  /**< no model or tensor has that name */
  FT_TT_EBUSY = -9,      /**< somebody else holds it */
  FT_TT_ETIMEDOUT = -10, /**< a deadline passed */
  FT_TT_ECANCELED = -11, /**< aborted or interrupted on request */
  FT_TT_EPTO = -12,      /**< the PTO model forbids the program */
  FT_TT_ENOTSUP = -13,   /**< legal, but libfttt does not do it */
  FT_TT_ESTALE = -14     /**< staged data was lost or damaged: stage it again */
};

/** The library's version, such as "0.1.0". */
FT_TT_API const char* ft_tt_version(void);

/** The calling thread's last failure: what was tried, with which values, and what to do about it.
 *  Never NULL; valid until the thread's next failing call. */
FT_TT_API const char* ft_tt_last_error(void);

/** Receives one warning, without a newline. It must not call into the library. */
typedef void (*ft_tt_log_callback)(void* user, const char* message);

/** Sends the process's warnings to `callback`. With NULL, the default, they are dropped. Thread-safe. */
FT_TT_API void ft_tt_set_log_callback(ft_tt_log_callback callback, void* user);

#ifdef __cplusplus
}
#endif

#endif
