/* Tile programs: building one, checking it, and running it on the host for reference.
 *
 * They are written in PTO (Parallel Tile Operation), an instruction set whose operands are small matrices
 * called tiles. PTO calls one operation a bundle. ft_tt_plan_program() plans a program for the card. The
 * manual's pto.md has examples and the rules.
 *
 * A call that adds to a program fails only if it exceeds a limit, or names a tile or tensor that does not
 * exist. PTO's rules are applied later, by the check. After one such call fails, every later one on that
 * program gives the same error, so testing the last is enough.
 */
#ifndef FTTT_PTO_H
#define FTTT_PTO_H

#include <fttt/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The limits of one program. */
enum {
  FT_TT_PTO_MAX_STATEMENTS = 4096, /**< bundles, loops and member guards together */
  FT_TT_PTO_MAX_LOOP_DEPTH = 4,
  FT_TT_PTO_MAX_NESTING = 16, /**< loops and member guards together */
  FT_TT_PTO_MAX_TENSORS = 16,
  FT_TT_PTO_MAX_MEMBERS = 140,
  FT_TT_PTO_MAX_SCALARS = 8
};

/** The layout that a load gives its tile. The numbers are TLOAD's layout codes in B.DATR. */
typedef enum ft_tt_pto_layout {
  FT_TT_PTO_ROW_MAJOR = 0, /**< a bias, or a source of a vector operation */
  FT_TT_PTO_M32 = 21,      /**< A or C, up to 32 rows */
  FT_TT_PTO_M16 = 22,      /**< A or C, up to 16 rows */
  FT_TT_PTO_N8 = 23        /**< B */
} ft_tt_pto_layout;

/** PTO's codes of the data types that libfttt computes with. They are not tensor formats. */
enum {
  FT_TT_PTO_DTYPE_FP32 = 1,
  FT_TT_PTO_DTYPE_BF16 = 5,
  FT_TT_PTO_DTYPE_S32 = 17,
  FT_TT_PTO_DTYPE_U32 = 25,
  FT_TT_PTO_DTYPE_NONE = 31
};

/** A rule set: which validly encoded operations the check refuses all the same. */
typedef enum ft_tt_pto_rules {
  FT_TT_PTO_RULES_NONE = 0,
  FT_TT_PTO_RULES_A2A3 = 1 /**< the MX forms are illegal instructions */
} ft_tt_pto_rules;

/** Which kind of PTO's rules a program breaks. */
typedef enum ft_tt_pto_fault {
  FT_TT_PTO_FAULT_NONE = 0,
  /** An illegal descriptor, a reserved code, or an MX form under the A2A3 rules. */
  FT_TT_PTO_FAULT_ILLEGAL_INSTRUCTION = 1,
  /** A missing or stray B.FPATR, a binding after the last, or most incomplete lists of bindings. */
  FT_TT_PTO_FAULT_BUNDLE_CONTROL = 2,
  /** A bad view, type, shape or layout; a source with no value; a matrix operation or CUBE
   *  transfer that lacks a binding; a block outside its tensor. */
  FT_TT_PTO_FAULT_TILE_LEGALITY = 3,
  /** No free slot, no room in the core's pool, or a result too large for its size code. */
  FT_TT_PTO_FAULT_TILE_ALLOCATION = 4
} ft_tt_pto_fault;

/** A program's name for a tile; 0 is no tile. Writing to a name again replaces its value, which is how a loop
 *  passes a value from one iteration to the next. */
typedef uint32_t ft_tt_pto_tile;

/** A number that varies with the core and the iteration: base + per_member * the member's index + each
 *  per_loop[d] * the index of the enclosing loop at depth d, outermost first. */
typedef struct ft_tt_pto_offset {
  int64_t base, per_member, per_loop[FT_TT_PTO_MAX_LOOP_DEPTH];
} ft_tt_pto_offset;

/** A number that also varies with the launch: `offset` + each per_scalar[s] * the launch's value of the
 *  program's scalar s. */
typedef struct ft_tt_pto_index {
  ft_tt_pto_offset offset;
  int64_t per_scalar[FT_TT_PTO_MAX_SCALARS];
} ft_tt_pto_index;

/** A rectangle of elements in one of the program's tensors. */
typedef struct ft_tt_pto_block {
  ft_tt_pto_offset row, column;
  uint32_t rows, columns;
  uint32_t tensor;
  uint32_t reserved; /**< 0 */
} ft_tt_pto_block;

/** A tile, or with `subview` set the run of its 128-byte cells that starts at `cell`. */
typedef struct ft_tt_pto_source {
  ft_tt_pto_tile tile;
  uint16_t subview;   /**< 0 or 1 */
  uint16_t size_code; /**< the run is 128 << (size_code - 1) bytes, clipped to the tile */
  ft_tt_pto_offset cell;
} ft_tt_pto_source;

/** What is done to a product afterwards (PTO's B.FPATR). libfttt supports a `pre_quant` of 0 or
 * FT_TT_PTO_TO_BF16, and a `relu` of 0 or 1. */
typedef struct ft_tt_pto_post {
  uint32_t pre_quant, relu, group_n;
  uint32_t flags; /**< FT_TT_PTO_POST_ bits */
} ft_tt_pto_post;

/** The `pre_quant` that converts a product to BF16. */
enum { FT_TT_PTO_TO_BF16 = 16 };

/** The flags of ft_tt_pto_post. libfttt checks them against PTO's rules, but does not support any of them. */
enum {
  FT_TT_PTO_POST_ROW_MAX = 1 << 0,
  FT_TT_PTO_POST_ROW_MAX_INIT = 1 << 1,
  FT_TT_PTO_POST_GROUP_MAX = 1 << 2,
  FT_TT_PTO_POST_MAX_ABS = 1 << 3,
  FT_TT_PTO_POST_C_SCALE = 1 << 4,
  FT_TT_PTO_POST_TRANSPOSE_A = 1 << 5,
  FT_TT_PTO_POST_TRANSPOSE_B = 1 << 6
};

/** D = A B, plus C or a bias if one names a tile; then post-processing. */
typedef struct ft_tt_pto_product {
  uint32_t size;
  uint32_t gemv; /**< 1: the TGEMV form, whose A has one row */
  ft_tt_pto_source a, b, c, bias;
  ft_tt_pto_post post;
} ft_tt_pto_product;

/** What ft_tt_pto_apply() can append. Those below 0x100 are PTO's codes of the vector (TEPL) operations. */
typedef enum ft_tt_pto_opcode {
  /* Element by element, on sources a, b and c of one shape: TSUB is a - b, TDIV a / b, TFMA a b + c, and TSEL
   * is b where the predicate a holds, else c. TCMP gives a predicate, and TCVT converts to `dtype`. */
  FT_TT_PTO_TADD = 0x00,
  FT_TT_PTO_TSUB = 0x01,
  FT_TT_PTO_TMUL = 0x02,
  FT_TT_PTO_TDIV = 0x03,
  FT_TT_PTO_TMAX = 0x0B,
  FT_TT_PTO_TMIN = 0x0C,
  FT_TT_PTO_TCMP = 0x0D,
  FT_TT_PTO_TABS = 0x0F,
  FT_TT_PTO_TNEG = 0x11,
  FT_TT_PTO_TEXP = 0x12,
  FT_TT_PTO_TRECIP = 0x14,
  FT_TT_PTO_TRSQRT = 0x16,
  FT_TT_PTO_TRELU = 0x17,
  FT_TT_PTO_TSEL = 0x1A,
  FT_TT_PTO_TCVT = 0x1B,
  FT_TT_PTO_TFMA = 0x1C,
  /* The same, with a scalar as the last operand. TEXPANDS has no other. */
  FT_TT_PTO_TADDS = 0x20,
  FT_TT_PTO_TSUBS = 0x21,
  FT_TT_PTO_TMULS = 0x22,
  FT_TT_PTO_TDIVS = 0x23,
  FT_TT_PTO_TMAXS = 0x2B,
  FT_TT_PTO_TMINS = 0x2C,
  FT_TT_PTO_TCMPS = 0x2D,
  FT_TT_PTO_TSELS = 0x3A,
  FT_TT_PTO_TEXPANDS = 0x3B,
  /* Each row becomes one element. TROWARGMAX's is a U32. */
  FT_TT_PTO_TROWSUM = 0x40,
  FT_TT_PTO_TROWMAX = 0x41,
  FT_TT_PTO_TROWMIN = 0x42,
  FT_TT_PTO_TROWARGMAX = 0x4C,
  /* The last source has one column, which serves every column. EXPDIF is exp(a - b). */
  FT_TT_PTO_TROWEXPAND = 0x44,
  FT_TT_PTO_TROWEXPANDADD = 0x45,
  FT_TT_PTO_TROWEXPANDSUB = 0x46,
  FT_TT_PTO_TROWEXPANDMUL = 0x47,
  FT_TT_PTO_TROWEXPANDDIV = 0x48,
  FT_TT_PTO_TROWEXPANDMAX = 0x49,
  FT_TT_PTO_TROWEXPANDMIN = 0x4A,
  FT_TT_PTO_TROWEXPANDEXPDIF = 0x4B,
  /* The last source has one row, which serves every row. */
  FT_TT_PTO_TCOLEXPAND = 0x54,
  FT_TT_PTO_TCOLEXPANDADD = 0x55,
  FT_TT_PTO_TCOLEXPANDSUB = 0x56,
  FT_TT_PTO_TCOLEXPANDMUL = 0x57,
  FT_TT_PTO_TCOLEXPANDDIV = 0x58,
  FT_TT_PTO_TCOLEXPANDMAX = 0x59,
  FT_TT_PTO_TCOLEXPANDMIN = 0x5A,
  FT_TT_PTO_TCOLEXPANDEXPDIF = 0x5B,
  /* The rest, with what their two values mean. */
  FT_TT_PTO_TCONCAT = 0x60,  /**< two tiles side by side */
  FT_TT_PTO_TEXTRACT = 0x62, /**< a window: its first row and column */
  FT_TT_PTO_TCI = 0x66,      /**< a row of consecutive integers: the first, and 1 to count down */
  FT_TT_PTO_TTRI = 0x67,     /**< ones where column <= row + d, else zeros: d, and 1 for >= instead */
  FT_TT_PTO_TLOAD = 0x100,   /**< the block's first row and column */
  FT_TT_PTO_TSTORE = 0x101   /**< the same */
} ft_tt_pto_opcode;

/** How TCMP and TCMPS compare. */
typedef enum ft_tt_pto_comparison {
  FT_TT_PTO_EQ = 0,
  FT_TT_PTO_NE = 1,
  FT_TT_PTO_LT = 2,
  FT_TT_PTO_GT = 3,
  FT_TT_PTO_LE = 4,
  FT_TT_PTO_GE = 5
} ft_tt_pto_comparison;

/** A vector operation, or a transfer whose place may depend on scalars. Leave at zero what the opcode does
 *  not use, and what follows from the sources. */
typedef struct ft_tt_pto_operation {
  uint32_t size;
  uint32_t opcode;             /**< an ft_tt_pto_opcode */
  ft_tt_pto_source sources[3]; /**< a, b and c; see ft_tt_pto_opcode */
  double number; /**< a scalar operand is this plus values[0], which may vary only for integers */
  ft_tt_pto_index values[2];
  uint32_t dtype;         /**< the result's. By default it is the sources'; with none, FP32, or S32 for TCI */
  uint32_t comparison;    /**< TCMP's or TCMPS's: an ft_tt_pto_comparison */
  uint32_t rows, columns; /**< of the result or the block */
  uint32_t room_rows, room_columns; /**< a row-major result's physical shape, in powers of two */
  uint32_t tensor;                  /**< a transfer's */
  uint32_t layout;                  /**< TLOAD's: an ft_tt_pto_layout */
} ft_tt_pto_operation;

/** Tiles of a raw bundle (PTO's B.IOT): at most one destination and two sources. */
typedef struct ft_tt_pto_binding {
  ft_tt_pto_source sources[2];
  ft_tt_pto_tile destination;
  uint32_t hand;      /**< the destination's: 0 to 3 */
  uint32_t size_code; /**< the destination's capacity */
  uint32_t last;      /**< 1 in the final binding */
} ft_tt_pto_binding;

/** The kind of operation in a raw bundle. */
typedef enum ft_tt_pto_class {
  FT_TT_PTO_CLASS_CONTROL = 0,
  FT_TT_PTO_CLASS_TILE_ELEMENT = 1,
  FT_TT_PTO_CLASS_TILE_MEMORY = 2,
  FT_TT_PTO_CLASS_TILE_MATRIX = 3,
  FT_TT_PTO_CLASS_FIXED_POINT = 4
} ft_tt_pto_class;

/** Which optional fields a bundle has. These bits are needed because zero is a valid value of each field. */
enum {
  FT_TT_PTO_HAS_SELECTOR = 1 << 0,
  FT_TT_PTO_HAS_DTYPE = 1 << 1,
  FT_TT_PTO_HAS_MODE = 1 << 2,
  FT_TT_PTO_HAS_BRANCH_TYPE = 1 << 3,
  FT_TT_PTO_HAS_ATTRIBUTE_DTYPE = 1 << 4,
  FT_TT_PTO_HAS_LB0 = 1 << 5,
  FT_TT_PTO_HAS_LB1 = 1 << 6,
  FT_TT_PTO_HAS_LB2 = 1 << 7,
  FT_TT_PTO_HAS_SCALARS = 1 << 8,
  FT_TT_PTO_HAS_POST = 1 << 9,
  FT_TT_PTO_HAS_ADDRESS = 1 << 10
};

/** A bundle, field by field, in PTO's encodings. */
typedef struct ft_tt_pto_bundle {
  uint32_t size;
  uint32_t has;             /**< FT_TT_PTO_HAS_ bits */
  uint32_t operation_class; /**< an ft_tt_pto_class */
  uint32_t selector, dtype, mode, branch_type;
  uint32_t attribute_dtype, attribute_layout;     /**< B.DATR */
  uint32_t dimensions[3];                         /**< LB0 to LB2: M, N, K; or columns, rows, row length */
  uint32_t scalar_destination, scalar_sources[3]; /**< B.IOR's registers */
  ft_tt_pto_post post;
  const ft_tt_pto_binding* bindings;
  uint32_t binding_count;
  uint32_t shared_sources;      /**< how many B.IOS bindings it has */
  ft_tt_pto_offset row, column; /**< TLOAD's or TSTORE's address: with `tensor`, the first element */
  uint32_t tensor;
  uint32_t reserved; /**< 0 */
  /** What the first two of B.IOR's source registers hold. A scalar operand is its element's encoding. A
   *  transfer adds them to `row` and `column`. */
  ft_tt_pto_index values[2];
  uint32_t comparison; /**< B.DATR */
  uint32_t reserved2;  /**< 0 */
} ft_tt_pto_bundle;

/** Why a program was refused. */
typedef struct ft_tt_pto_rejection {
  uint32_t size;
  int32_t status; /**< FT_TT_EPTO: PTO forbids it; FT_TT_ENOTSUP: libfttt does not do it; FT_TT_EINVAL: it
                       is malformed; FT_TT_OK: it was not refused */
  uint32_t fault; /**< an ft_tt_pto_fault; set only with FT_TT_EPTO */
  int32_t bundle; /**< counted from 0 in the order added; -1 if no one bundle is to blame */
  const char* operand; /**< its role, such as "A", "Bias", "source" or "block"; "" for the whole bundle */
  const char* rule;    /**< what is wrong, for people */
} ft_tt_pto_rejection;

/** Makes an empty program that is checked under `rules`, an ft_tt_pto_rules. */
FT_TT_API int ft_tt_pto_program_create(uint32_t rules, ft_tt_pto_program** out);

/** Frees the program. Plans and graphs that were made from it stay usable. */
FT_TT_API void ft_tt_pto_program_close(ft_tt_pto_program* program);

/** Declares the next operand, a dense tensor whose `format` is FT_TT_FORMAT_FP32 or FT_TT_FORMAT_BF16. */
FT_TT_API int ft_tt_pto_declare_tensor(ft_tt_pto_program* program, uint32_t rows, uint32_t columns,
                                       uint32_t format, uint32_t* out_tensor);

/** Declares the next operand, a weight of K rows and N columns that is stored as BF16, Bfp8_b or Bfp4_b. Its
 *  data type is BF16; it is loaded only as FT_TT_PTO_N8, and never stored to. */
FT_TT_API int ft_tt_pto_declare_weight(ft_tt_pto_program* program, uint32_t rows, uint32_t columns,
                                       uint32_t format, uint32_t* out_tensor);

/** Declares the next scalar: a number from `least` to `most` that each launch gives. The check holds for all
 *  of those values. `out_scalar` may be NULL. */
FT_TT_API int ft_tt_pto_declare_scalar(ft_tt_pto_program* program, uint32_t least, uint32_t most,
                                       uint32_t* out_scalar);

/** Makes a name that has no value yet, for a raw bundle's destination. */
FT_TT_API int ft_tt_pto_new_tile(ft_tt_pto_program* program, ft_tt_pto_tile* out);

/** What follows, up to the matching ft_tt_pto_end(), runs `count` times. `out_index` may be NULL; otherwise
 * it receives the offset whose value is the loop's index. */
FT_TT_API int ft_tt_pto_begin_loop(ft_tt_pto_program* program, uint32_t count, ft_tt_pto_offset* out_index);

/** As ft_tt_pto_begin_loop(), but the count is the launch's value of `scalar`. */
FT_TT_API int ft_tt_pto_begin_scalar_loop(ft_tt_pto_program* program, uint32_t scalar,
                                          ft_tt_pto_offset* out_index);

/** What follows, up to the matching ft_tt_pto_end(), runs only on members `first` to `first + count - 1`. */
FT_TT_API int ft_tt_pto_begin_members(ft_tt_pto_program* program, uint32_t first, uint32_t count);

/** Ends the innermost loop or range of members. */
FT_TT_API int ft_tt_pto_end(ft_tt_pto_program* program);

/** Appends a raw bundle. Its bindings are copied. */
FT_TT_API int ft_tt_pto_add_bundle(ft_tt_pto_program* program, const ft_tt_pto_bundle* bundle);

/* Each of the next five fills in one bundle and appends it. Where there is a result it is written to the name
 * `into`, or to a new name if that is 0; `out` receives the name, and may be NULL. */

/** Loads a block of a tensor as a tile with that ft_tt_pto_layout. */
FT_TT_API int ft_tt_pto_tload(ft_tt_pto_program* program, const ft_tt_pto_block* from, uint32_t layout,
                              ft_tt_pto_tile into, ft_tt_pto_tile* out);

/** Stores a tile to a block of a tensor. */
FT_TT_API int ft_tt_pto_tstore(ft_tt_pto_program* program, const ft_tt_pto_block* to,
                               const ft_tt_pto_source* from);

/** Copies a tile. */
FT_TT_API int ft_tt_pto_tmov(ft_tt_pto_program* program, const ft_tt_pto_source* from, ft_tt_pto_tile into,
                             ft_tt_pto_tile* out);

/** Multiplies two tiles: TMATMUL or TGEMV, or their _ACC or _BIAS form. */
FT_TT_API int ft_tt_pto_multiply(ft_tt_pto_program* program, const ft_tt_pto_product* product,
                                 ft_tt_pto_tile into, ft_tt_pto_tile* out);

/** Appends a vector operation, or a load or store whose place depends on scalars. */
FT_TT_API int ft_tt_pto_apply(ft_tt_pto_program* program, const ft_tt_pto_operation* operation,
                              ft_tt_pto_tile into, ft_tt_pto_tile* out);

/** Applies PTO's rules for a group of `member_count`, as ft_tt_plan_program() does first. It needs no device,
 *  and its time does not depend on the loops' counts.
 *  @return FT_TT_OK; FT_TT_EPTO if PTO forbids the program; otherwise FT_TT_ENOTSUP if libfttt does not do
 * it; FT_TT_EINVAL if it is malformed. Details: ft_tt_pto_last_rejection(). */
FT_TT_API int ft_tt_pto_check(const ft_tt_pto_program* program, uint32_t member_count);

/** The outcome of the calling thread's last call that built, checked, interpreted or planned a program. The
 *  strings are valid until its next such call. */
FT_TT_API int ft_tt_pto_last_rejection(ft_tt_pto_rejection* out);

/** Checks the program and runs it on the host in PTO's own arithmetic: the reference for a card's results.
 *  Operands are as for ft_tt_launch(), but those that it stores to must be in host memory, and a weight may
 * be its K x N values there. Tensors on the card are read back. Only elements that the program stores are
 *  written, and on failure none.
 *  @return as ft_tt_pto_check(); also FT_TT_EINVAL if one member stores an element that another touches. */
FT_TT_API int ft_tt_pto_interpret(const ft_tt_pto_program* program, uint32_t member_count,
                                  const ft_tt_operand* operands, uint32_t operand_count);

/** As ft_tt_pto_interpret(), for a program that declares scalars, which are given in the order of their
 * declaration. */
FT_TT_API int ft_tt_pto_interpret_with_scalars(const ft_tt_pto_program* program, uint32_t member_count,
                                               const ft_tt_operand* operands, uint32_t operand_count,
                                               const uint32_t* scalars, uint32_t scalar_count);

/** The program as text for people, with its bundles' numbers. It is valid until the program is next changed
 * or closed; its wording may change between releases. */
FT_TT_API int ft_tt_pto_listing(ft_tt_pto_program* program, const char** out);

#ifdef __cplusplus
}
#endif

#endif
