/* A structure that is followed by bad pointers. A host that reads a member which the released
 * structure lacks then crashes, where it might otherwise have found zeros. */
#pragma once

#include <stdint.h>

#define FENCED(type)    \
  struct {              \
    type value;         \
    uintptr_t fence[8]; \
  }
#define FENCE {1, 1, 1, 1, 1, 1, 1, 1}
