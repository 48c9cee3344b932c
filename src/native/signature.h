/* Which values suit a C type, and whether two declarations of a function agree. */
#pragma once

#include "base/error.h"
#include "native/ctype.h"

/* The dtypes of the tensors that may be pointed to as this type. */
DTypeSet pointee_dtypes(CType *type);

/* False, with the first difference, if a call made as `declared` would not reach `compiled` as it was meant.
 */
bool signature_agrees(const CType *declared, const CType *compiled, Error *error);
