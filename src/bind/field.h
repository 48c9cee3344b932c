/* The fields of a table of arguments, or of results. */
#pragma once

#include "bind/value.h"

double number_field(lua_State *L, int table, const char *name, double fallback);

/* The elements of the tensor at `index`, which must be `count` of float64. */
double *check_reals(lua_State *L, int index, int64_t count);

/* Both leave the field on the stack, which keeps it alive. The second gives NULL for nil. */
double *reals_field(lua_State *L, int table, const char *name, int64_t count);
double *optional_reals_field(lua_State *L, int table, const char *name, int64_t count);

/* Each sets a field of the table on top of the stack. */
void set_integer_field(lua_State *L, const char *name, lua_Integer value);
void set_number_field(lua_State *L, const char *name, double value);
void set_boolean_field(lua_State *L, const char *name, bool value);
