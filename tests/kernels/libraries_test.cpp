#include "cuda/libraries.hpp"

#include <gmock/gmock.h>

#include "analysis/health/symptoms.hpp"
#include "core/errors.hpp"

namespace gemmscope::test {
namespace {

TEST(Libraries, OneThatIsMissingOrTooOldMakesNoCardSick) {
  gemmscope::Run run;
  try {
    cuda::find_function(cuda::Library::cublas, "cublasOfALaterVersion");
  } catch (const DeviceError& error) {
    run.context[kFailureKey] = error.what();
  }
  EXPECT_THAT(symptoms_of(run), testing::ElementsAre(testing::FieldsAre(
                                    Health::inconclusive, testing::HasSubstr("LD_LIBRARY_PATH"))));
}

}  // namespace
}  // namespace gemmscope::test
