#pragma once

#include <functional>

#include "io/journal.hpp"
#include "study/study.hpp"

namespace gemmscope {

/// As `run_study`, but it takes from `journal` the groups that are there, and adds the others.
/// `amend` sees each row that is taken. Apart from its keeper, the listener is told nothing that an
/// earlier one was.
Run resume_study(const Plan& plan, Device& device, const Listener& listener, Journal& journal,
                 const std::function<void(Result&)>& amend);

}  // namespace gemmscope
