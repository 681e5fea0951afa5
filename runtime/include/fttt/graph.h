/* Graphs: many operations that run on the card as one launch. */
#ifndef FTTT_GRAPH_H
#define FTTT_GRAPH_H

#include <fttt/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A list of nodes, which run in the order in which they were added. Building one does not touch the card,
 *  and a call that fails leaves the graph as it was. */
typedef struct ft_tt_graph ft_tt_graph;

/** Names a matrix, a cache or an array of scalars within one graph. 0 names nothing. */
typedef uint32_t ft_tt_value;

/** Makes an empty graph. */
FT_TT_API int ft_tt_graph_create(ft_tt_device* device, ft_tt_graph** out);

/** Frees the graph. Plans that were made from it stay usable. */
FT_TT_API void ft_tt_graph_close(ft_tt_graph* graph);

/** Declares the plan's next operand: a matrix, FP32 or BF16, that each launch gives and nodes read. */
FT_TT_API int ft_tt_graph_input(ft_tt_graph* graph, uint32_t rows, uint32_t columns, uint32_t format,
                                ft_tt_value* out);

/** Declares the plan's next operand: a matrix, FP32 or BF16, to which each launch writes `value`. */
FT_TT_API int ft_tt_graph_output(ft_tt_graph* graph, ft_tt_value value, uint32_t format);

/** Adds a weight, a dense tensor or a cache that every launch uses. It stays allocated while the graph or one
 *  of its plans is open. `expert` picks one matrix of a stack, and is otherwise 0. */
FT_TT_API int ft_tt_graph_bind(ft_tt_graph* graph, const ft_tt_tensor* tensor, uint32_t expert,
                               ft_tt_value* out);

/** Makes a value that refers to part of a matrix, with no copy. It starts at a row and a column that are
 *  multiples of 32, and ends at such a multiple or at the matrix's edge. */
FT_TT_API int ft_tt_graph_view(ft_tt_graph* graph, ft_tt_value matrix, uint32_t row, uint32_t column,
                               uint32_t rows, uint32_t columns, ft_tt_value* out);

/** Declares the plan's next `count` scalars, which ft_tt_launch_with_scalars() gives. A launch is refused if
 *  one does not suit a node that uses it, such as a slot that the cache lacks. A graph has at most 8192. */
FT_TT_API int ft_tt_graph_scalars(ft_tt_graph* graph, uint32_t count, ft_tt_value* out);

/** What a node computes from the fields of its ft_tt_node. The result is called y. Fields that a kind does
 *  not name must be zero, except `into`. A field in square brackets is optional, and may be left at zero. */
typedef enum ft_tt_node_kind {
  /** y = a b + [c], where b is a weight, and c has y's shape or one row. Also [relu] and [fidelity]. */
  FT_TT_NODE_MATMUL = 1,
  /** y = a. */
  FT_TT_NODE_COPY = 2,
  /** y = a + b. Here and in the next two, b has a's shape, or one row that serves every row of a. */
  FT_TT_NODE_ADD = 3,
  /** y = a b, element by element. */
  FT_TT_NODE_MULTIPLY = 4,
  /** y = b a / (1 + exp(-a)). */
  FT_TT_NODE_SWIGLU = 5,
  /** Each run of [width] columns of a becomes a / sqrt(sum(a^2) / [count] + [epsilon]), times the row [b].
   *  The width is all of a's columns by default, and otherwise a multiple of 32. The count is the width by
   *  default; give less where a head was padded with zeros. */
  FT_TT_NODE_RMS_NORM = 6,
  /** Rotary embedding. a holds heads as wide as b, a multiple of 32 up to 256, and b has a row for each of
   * a's. In each head a pair (u, v), chosen by [pairing], becomes (u cos - v sin, u sin + v cos). b holds cos
   * in u's column, and sin in v's. */
  FT_TT_NODE_ROTATE = 7,
  /** Each run of `width` columns of a becomes a run of `count` columns: cut short, or padded with zeros. It
   *  brings heads of any size to a multiple of 32 and back, and is slow. */
  FT_TT_NODE_REGROUP = 8,
  /** Row r of y is row b[r] of a, where b is an array of scalars. If a is a weight, row r of y is the K
   *  values of its output number b[r], as in an embedding lookup. */
  FT_TT_NODE_PICK_ROWS = 9,
  /** y has one column: the lowest index at which each row of a is largest. A NaN is largest of all. */
  FT_TT_NODE_ARG_MAX = 10,
  /** Writes row r of the keys a and of the values b to position lengths[r] - 1 of slot slots[r] of `cache`.
   *  A row whose length is 0 writes nothing. Two rows must not write one position. There is no y. */
  FT_TT_NODE_APPEND = 11,
  /** For row r of the queries a, and each of its heads: softmax(scale a K^T + [c]) V, over the first
   *  lengths[r] positions of slot slots[r] of `cache`. If a has more heads than the cache, consecutive heads
   *  of a share one of the cache's (grouped-query attention). The mask c has a column for each position, and
   *  minus infinity in it hides that position. A row whose length is 0 gives undefined values. The scale is
   *  from 1e-30 to 1e30. Also [fidelity], for which LoFi counts as HiFi2. */
  FT_TT_NODE_ATTENTION = 12,
  /** Runs `program` on its `tensors`, on [count] cores; one by default. Also [fidelity]. There is no y.
   *  If the program declares scalars, b is that many scalars, and a launch must keep each within its bounds.
   */
  FT_TT_NODE_PROGRAM = 13
} ft_tt_node_kind;

/** Which two columns of a head the rotary embedding rotates as a pair. */
typedef enum ft_tt_pairing {
  FT_TT_PAIRING_NEIGHBOURS = 0, /**< 2i and 2i + 1 */
  FT_TT_PAIRING_HALVES = 1      /**< i, and i plus half the head's size */
} ft_tt_pairing;

/** One operation. ft_tt_node_kind says which fields each kind uses. */
typedef struct ft_tt_node {
  uint32_t size;
  uint32_t kind; /**< an ft_tt_node_kind */
  ft_tt_value a, b, c;
  ft_tt_value cache;
  ft_tt_value slots, lengths; /**< scalars, one for each row */
  ft_tt_value into;           /**< a bound tensor, or a view of one, that receives y; 0 makes a new value */
  uint32_t width, count;
  uint32_t pairing;  /**< an ft_tt_pairing */
  uint32_t fidelity; /**< an ft_tt_fidelity; 0 means the plan's */
  uint32_t relu;     /**< 1: negative results become zero */
  float epsilon, scale;
  const ft_tt_pto_program* program; /**< it is checked and copied */
  /** A value for each tensor that the program declares. For a tensor that the program stores to, give a bound
   *  tensor or 0. The call replaces each 0 with a new value, all of which the program must store. */
  ft_tt_value* tensors;
  uint64_t tensor_count;
} ft_tt_node;

/** Adds a node, and gives its y, or 0 if it has none. `out` may be NULL.
 *  A matmul reads a as BF16. All else is computed in FP32, and formats are converted as needed.
 *  @return FT_TT_OK; FT_TT_EINVAL, naming the field, if shapes disagree; FT_TT_EPTO for a bad program. */
FT_TT_API int ft_tt_graph_add(ft_tt_graph* graph, const ft_tt_node* node, ft_tt_value* out);

/** Compiles the graph. The plan's operands are the inputs and outputs, in the order of their declarations.
 *  Nodes on which no output and no bound tensor depends are left out. `options` may be NULL.
 *  @return FT_TT_OK; FT_TT_ENOTSUP, naming the limit, if the card cannot run it. */
FT_TT_API int ft_tt_plan_graph(const ft_tt_graph* graph, const ft_tt_plan_options* options, ft_tt_plan** out);

/** The shape of a cache. */
typedef struct ft_tt_cache_options {
  uint32_t size;
  uint32_t slots;     /**< one for each sequence */
  uint32_t heads;     /**< of keys and values */
  uint32_t head_size; /**< a multiple of 32, up to 256 */
  uint32_t context;   /**< the positions that each slot must hold; it may get more */
} ft_tt_cache_options;

/** Makes a cache of keys and values, in BF16. A position's contents are undefined until a node appends them.
 *  @return FT_TT_OK; FT_TT_ENOMEM if it does not fit. */
FT_TT_API int ft_tt_cache_create(ft_tt_device* device, const ft_tt_cache_options* options,
                                 ft_tt_tensor** out);

/** Reads `positions` positions of one slot, from position `first`, once queued launches have run. `keys` and
 *  `values` each get a row for each position, with the heads side by side. Either may be NULL.
 *  @return FT_TT_OK; FT_TT_EINVAL if the tensor is not a cache, if it lacks a position, or if `count` is not
 *          positions * heads * head_size. */
FT_TT_API int ft_tt_cache_read(ft_tt_tensor* cache, uint32_t slot, uint32_t first, uint32_t positions,
                               float* keys, float* values, size_t count);

/** Replaces those positions' keys, values or both, rounded to BF16. Until it returns, no other thread may
 *  append to that slot or write it. */
FT_TT_API int ft_tt_cache_write(ft_tt_tensor* cache, uint32_t slot, uint32_t first, uint32_t positions,
                                const float* keys, const float* values, size_t count);

#ifdef __cplusplus
}
#endif

#endif
