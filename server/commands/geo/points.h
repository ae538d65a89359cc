/* points.h: the arguments and replies that the geo commands share. A false result has sent the error. */
#pragma once

#include "server/commands/call.h"
#include "server/types/geo.h"

/* A longitude at `index` and a latitude after it. */
bool arg_geo_point(struct call *call, int index, struct geo_point *point);

/* M, KM, FT or MI, as its length. */
bool arg_geo_unit(struct call *call, int index, double *unit_m);

void reply_geo_point(struct call *call, struct geo_point point);

/* A string with four decimals. */
void reply_geo_distance(struct call *call, double distance);
