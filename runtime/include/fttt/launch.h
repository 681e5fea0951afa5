/* Plans, which are compiled once, and launches, which run them. */
#ifndef FTTT_LAUNCH_H
#define FTTT_LAUNCH_H

#include <fttt/partition.h>
#include <fttt/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A compiled matmul, graph or tile program, ready on the card. */
typedef struct ft_tt_plan ft_tt_plan;
/** A tile program, which <fttt/pto.h> builds. */
typedef struct ft_tt_pto_program ft_tt_pto_program;

/** How many passes the matrix unit makes over its factors. More are slower and more accurate. Each fidelity
 *  gives the same bits on every board and on any cores. */
typedef enum ft_tt_fidelity {
  FT_TT_FIDELITY_DEFAULT = 0, /**< the fewest passes that are as accurate as HiFi4 for that weight */
  FT_TT_FIDELITY_LOFI = 1,
  FT_TT_FIDELITY_HIFI2 = 2,
  FT_TT_FIDELITY_HIFI3 = 3,
  FT_TT_FIDELITY_HIFI4 = 4
} ft_tt_fidelity;

/** How a group's cores get the activations that all of them need. */
typedef enum ft_tt_sharing {
  FT_TT_SHARING_DEFAULT = 0, /**< multicast in a group whose shape is given; otherwise the planner chooses */
  FT_TT_SHARING_MULTICAST = 1, /**< one core, the leader, reads them and sends them to the others */
  FT_TT_SHARING_READ = 2       /**< each core reads them itself */
} ft_tt_sharing;

/** Where and how a plan runs. The library chooses whatever is left at zero.
 *  A group is a box of cores, called its members. To ask for one, give both its rows and its columns. */
typedef struct ft_tt_plan_options {
  uint32_t size;
  uint32_t fidelity;                  /**< an ft_tt_fidelity */
  uint32_t sharing;                   /**< an ft_tt_sharing */
  uint32_t group_rows, group_columns; /**< one group of this shape: at most 32 members and 8 rectangles */
  ft_tt_noc_coord origin;             /**< that group's lowest corner; plans on disjoint groups run at once */
  uint32_t has_leader;                /**< 1 if `leader` is given; the last member leads otherwise */
  uint32_t leader;                    /**< its index in that group, row by row from 0 */
} ft_tt_plan_options;

/** y = relu(x W + addend), where the addend and the ReLU are optional. Set `bias` or `accumulate`, not both.
 */
typedef struct ft_tt_matmul_options {
  uint32_t size;
  uint32_t bias;        /**< 1: add an FP32 row of N values to every row */
  uint32_t accumulate;  /**< 1: add an FP32 [m, N] operand, which may be y itself */
  uint32_t relu;        /**< 1: negative results become zero */
  uint32_t bf16_output; /**< 1: y is BF16 instead of FP32 */
} ft_tt_matmul_options;

/** Which cores a plan uses. */
typedef struct ft_tt_plan_info {
  uint32_t size;
  uint32_t cores; /**< those that compute */
  uint32_t groups;
  uint32_t max_destinations; /**< of the widest multicast; 0 if there is none */
  uint32_t bytes;            /**< of the plan's records on the card */
} ft_tt_plan_info;

/** Plans y[m, N] = x[m, K] W for any weight with the K, N and format of `weight`, including any expert of a
 *  stack. The plan's operands are, in order: x (BF16), the weight, y, and the addend if there is one. Both
 *  option structs may be NULL. */
FT_TT_API int ft_tt_plan_matmul(const ft_tt_tensor* weight, uint32_t m, const ft_tt_matmul_options* matmul,
                                const ft_tt_plan_options* options, ft_tt_plan** out);

/** Checks a PTO program for the group in `options` (one core if none is given) and plans it. The plan's
 *  operands are the program's tensors, in order.
 *  @return FT_TT_OK; FT_TT_EPTO if PTO forbids it; FT_TT_ENOTSUP if libfttt does not do it. On failure
 *          the card has not been touched. */
FT_TT_API int ft_tt_plan_program(ft_tt_device* device, const ft_tt_pto_program* program,
                                 const ft_tt_plan_options* options, ft_tt_plan** out);

/** Describes the plan. Set `out->size` first. */
FT_TT_API int ft_tt_plan_get_info(const ft_tt_plan* plan, ft_tt_plan_info* out);

/** Describes the plan in readable text: its program, its groups of cores with their multicast rectangles, and
 *  its steps. The text belongs to the plan; its wording may change between releases. */
FT_TT_API int ft_tt_plan_explain(ft_tt_plan* plan, const char** out);

/** Frees the plan. Launches that are already queued still run. */
FT_TT_API void ft_tt_plan_close(ft_tt_plan* plan);

/** One of a launch's tensors: in card DRAM, or row-major in host memory. Zero the fields that are unused. */
typedef struct ft_tt_operand {
  const ft_tt_tensor* tensor; /**< in DRAM; a weight always is */
  const void* input;          /**< host values that the launch reads; they are copied before it is queued */
  void* output;               /**< host values that it writes; keep them until its wait or an abort returns.
                                   If it also reads them and `input` is NULL, they are read from here.
                                   Elements that it does not store are left alone */
  uint64_t count;             /**< elements that `input` and `output` each hold */
  uint32_t host_format;       /**< of those elements: FT_TT_FORMAT_FP32 or FT_TT_FORMAT_BF16 */
  uint32_t expert;            /**< which matrix of a stack of experts */
  uint64_t reserved;          /**< must be 0 */
} ft_tt_operand;

/** Names a launch. Each is larger than the one before it on the same device. */
typedef uint64_t ft_tt_ticket;

/** Queues a launch. It blocks while the queue is full. A launch with more than 956 KiB of host operands fills
 * the queue by itself. Launches complete in order, and each sees what earlier ones stored in DRAM tensors.
 *
 *  NaN or infinity in an operand, after rounding to its format, is no error; the log callback gets one
 *  warning for the launch. In a matmul, such a row of x gives a row of NaN, and such a value of the addend
 *  passes into its own results. A tile program's products count them as large numbers. */
FT_TT_API int ft_tt_launch(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                           ft_tt_ticket* out_ticket);

/** As ft_tt_launch(), for a plan that also takes scalars: whole numbers, such as positions, that can differ
 * in each launch. They are copied before it is queued.
 *  @return FT_TT_EINVAL, with the card untouched, if one is outside the range that the plan allows. */
FT_TT_API int ft_tt_launch_with_scalars(ft_tt_plan* plan, const ft_tt_operand* operands,
                                        uint32_t operand_count, const uint32_t* scalars,
                                        uint32_t scalar_count, ft_tt_ticket* out_ticket);

/** A timeout far longer than any launch should take. Calls that wait but take no timeout use it too. */
#define FT_TT_DEFAULT_TIMEOUT_MS 30000u

/** Waits for a launch and all before it, and fills in their outputs. A `timeout_ms` of 0 polls without
 * blocking.
 *  @return FT_TT_OK; FT_TT_ETIMEDOUT, naming a core and what it waits for (the launch stays queued: wait
 *          again, or abort); FT_TT_ECANCELED if it was aborted. */
FT_TT_API int ft_tt_wait(ft_tt_device* device, ft_tt_ticket ticket, uint32_t timeout_ms);

/** Abandons every unfinished launch on the device, whichever thread queued it. The cores stop cleanly, and
 *  stay usable. Those launches' outputs are undefined. */
FT_TT_API int ft_tt_abort(ft_tt_device* device);

/** Asks for an abort. The call that is blocked on `device` then does what ft_tt_abort() does, and returns
 * FT_TT_ECANCELED. If none is blocked, the next call that would block does so. A signal handler may call
 * this. */
FT_TT_API void ft_tt_interrupt(ft_tt_device* device);

#ifdef __cplusplus
}
#endif

#endif
