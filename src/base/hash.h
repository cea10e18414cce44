/*
 * Hashing, and a map from 64-bit keys to pointers. A map starts as zeros, and
 * its user owns the values and does the locking.
 */
#ifndef BRAID_HASH_H_
#define BRAID_HASH_H_

#include "base/status.h"

#include <ucs/datastruct/khash.h>
#include <ucs/datastruct/list.h>

#include <stdint.h>

/* Folds a value into a hash. */
static inline uint64_t braid_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
    return hash ^ (hash >> 32);
}

#define braid_map_hash(_key) ((khint_t)braid_hash(0, _key))
KHASH_INIT(braid_map, uint64_t, void *, 1, braid_map_hash, kh_int64_hash_equal)
typedef khash_t(braid_map) braid_map_t;

/* The code may remove keys, but must not add any. */
#define braid_map_for_each(_value, _map, _code) \
    kh_foreach_value(_map, _value, _code)

static inline void *braid_map_get(const braid_map_t *map, uint64_t key)
{
    khiter_t iter = kh_get(braid_map, map, key);

    return (iter == kh_end(map)) ? NULL : kh_val(map, iter);
}

/* Replacing the value of a key never fails. */
static inline ucs_status_t braid_map_put(braid_map_t *map, uint64_t key,
                                         void *value)
{
    khiter_t iter = kh_get(braid_map, map, key);
    int result;

    if (iter == kh_end(map)) {
        iter = kh_put(braid_map, map, key, &result);
        if (result == UCS_KH_PUT_FAILED) {
            return braid_fail_no_memory();
        }
    }
    kh_val(map, iter) = value;
    return UCS_OK;
}

static inline void braid_map_remove(braid_map_t *map, uint64_t key)
{
    khiter_t iter = kh_get(braid_map, map, key);

    kh_del(braid_map, map, iter);
}

static inline void braid_map_cleanup(braid_map_t *map)
{
    kh_destroy_inplace(braid_map, map);
    kh_init_inplace(braid_map, map);
}

/* Where values share a key, they form a circular list. The map holds one link
 * of each list. */
static inline ucs_status_t braid_map_add_link(braid_map_t *map, uint64_t key,
                                              ucs_list_link_t *link)
{
    ucs_list_link_t *first = braid_map_get(map, key);

    ucs_list_head_init(link);
    if (first == NULL) {
        return braid_map_put(map, key, link);
    }
    ucs_list_add_tail(first, link);
    return UCS_OK;
}

static inline void braid_map_remove_link(braid_map_t *map, uint64_t key,
                                         ucs_list_link_t *link)
{
    if (ucs_list_is_empty(link)) {
        braid_map_remove(map, key);
    } else {
        braid_map_put(map, key, link->next);
        ucs_list_del(link);
    }
}

#endif
