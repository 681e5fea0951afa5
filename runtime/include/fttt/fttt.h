/* libfttt: puts a model on Tenstorrent Blackhole cards once, and runs it there. */
#ifndef FTTT_FTTT_H
#define FTTT_FTTT_H

#include <fttt/decoder.h>
#include <fttt/device.h>
#include <fttt/fttw.h>
#include <fttt/graph.h>
#include <fttt/launch.h>
#include <fttt/model.h>
#include <fttt/noc.h>
#include <fttt/partition.h>
#include <fttt/pto.h>
#include <fttt/status.h>
#include <fttt/tensor.h>
#include <fttt/testing.h>
#include <fttt/trace.h>

#endif
