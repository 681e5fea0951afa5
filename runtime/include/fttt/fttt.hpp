// libfttt for C++20: thin owners of the C handles, in namespace ft_tt, whose calls return tl::expected.
#ifndef FTTT_FTTT_HPP
#define FTTT_FTTT_HPP

#include <fttt/fttt.h>

#include <fttt/decoder.hpp>
#include <fttt/device.hpp>
#include <fttt/graph.hpp>
#include <fttt/launch.hpp>
#include <fttt/model.hpp>
#include <fttt/pto.hpp>
#include <fttt/testing.hpp>
#include <fttt/trace.hpp>

#endif
