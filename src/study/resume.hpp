#pragma once

#include "io/journal.hpp"
#include "study/study.hpp"

namespace gemmscope {

/// As `run_study`, but it takes from `journal` the groups that are there, and adds the others. The
/// listener is told nothing that an earlier one was. It is for bare GEMMs, whose groups stand
/// alone.
Run resume_study(Plan plan, Device& device, const Listener& listener, Journal& journal);

}  // namespace gemmscope
