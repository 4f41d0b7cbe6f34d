// Picks the instruction set at run time.
#pragma once

#include <vector>

#include "isa.h"

namespace t5spec {

// The instruction sets that this processor runs, fastest first.
std::vector<const Isa*> supported_isas();

// Whether a screened product is faster here than a dense one.
bool screen_pays();

}  // namespace t5spec
