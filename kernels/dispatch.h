// Picks the instruction set at run time.
#pragma once

#include <vector>

#include "isa.h"

namespace t5spec {

// The instruction sets that this processor runs, fastest first.
std::vector<const Isa*> supported_isas();

// In how many streams this processor reads a matrix fastest.
int best_streams();

}  // namespace t5spec
