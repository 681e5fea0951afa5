/* Cutting a group of cores into rectangles for multicasts.
 *
 * A multicast is one write that reaches every core of a rectangle. A group's leader reaches the other members
 * with a few of them. Plans do this themselves, and no device is needed. */
#ifndef FTTT_PARTITION_H
#define FTTT_PARTITION_H

#include <fttt/noc.h>
#include <fttt/status.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most cores that one multicast may reach. Wider multicasts are reported to keep a core from booting
 *  again. */
#define FT_TT_GROUP_BROADCAST_HAZARD_LIMIT 4u
#define FT_TT_GROUP_BROADCAST_MAX_RECTANGLES 8u
#define FT_TT_GROUP_BROADCAST_MAX_MEMBERS 32u

/** The cores that one multicast reaches. */
typedef struct ft_tt_multicast_rectangle {
  uint32_t x_low, y_low, x_high, y_high; /**< both corners are inside */
  uint32_t node_count;
  uint32_t destination_count; /**< node_count, less the sender if it is inside */
  bool sender_inside;         /**< never true in a partition */
} ft_tt_multicast_rectangle;

/** The multicasts that together reach a whole group. */
typedef struct ft_tt_group_broadcast_partition {
  ft_tt_multicast_rectangle rectangle[FT_TT_GROUP_BROADCAST_MAX_RECTANGLES];
  uint32_t rectangle_count;
  uint32_t destination_total; /**< how many acknowledgements the leader gets for one broadcast */
} ft_tt_group_broadcast_partition;

/** Cuts a group into rectangles one row high, by ascending y and then x, each of at most `max_destinations`
 *  cores and none holding `leader`. `members` may come in any order, and must fill a box.
 *  On failure `*out` is untouched. Thread-safe.
 *  @return FT_TT_OK;
 *          FT_TT_EINVAL for NULL, `member_count` outside 2..32, `max_destinations` outside 1..4, a repeated
 *          member or a coordinate over 63;
 *          FT_TT_ERROR if the box has gaps, `leader` is not a member, or 8 rectangles are too few. */
FT_TT_API int ft_tt_group_broadcast_partition_build(const ft_tt_noc_coord* members, uint32_t member_count,
                                                    ft_tt_noc_coord leader, uint32_t max_destinations,
                                                    ft_tt_group_broadcast_partition* out);

/** True if the rectangles hold each member but `leader` exactly once and no other core, and the partition's
 *  counts say the same. False for NULL or a count out of range. Thread-safe. */
FT_TT_API bool ft_tt_group_broadcast_partition_covers(const ft_tt_group_broadcast_partition* partition,
                                                      const ft_tt_noc_coord* members, uint32_t member_count,
                                                      ft_tt_noc_coord leader);

#ifdef __cplusplus
}
#endif

#endif
