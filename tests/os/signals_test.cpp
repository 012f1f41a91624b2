// Each test has a process of its own, since an interrupt cannot be taken back.

#include "os/signals.hpp"

#include <gmock/gmock.h>
#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "os/os.hpp"
#include "os/process.hpp"

namespace gemmscope {
namespace {

using namespace std::chrono_literals;

class Signals : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void await_interrupt() {
    for (int tries = 0; !os::interrupted(); ++tries) {
      if (tries == 1000) std::_Exit(1);
      std::this_thread::sleep_for(10ms);
    }
  }
};

TEST_F(Signals, OnlyASecondCtrlCEndsTheProcess) {
  const auto interrupt_twice = [] {
    os::catch_interrupts();
    if (os::interrupted()) std::_Exit(1);
    for (const int signal : {SIGINT, SIGTERM, SIGTERM}) kill(getpid(), signal);
    await_interrupt();
    std::this_thread::sleep_for(100ms);
    static_cast<void>(std::fputs("survived the first", stderr));
    for (int tries = 0; tries < 1000; ++tries) {
      kill(getpid(), SIGINT);
      std::this_thread::sleep_for(10ms);
    }
  };
  EXPECT_EXIT(interrupt_twice(), testing::KilledBySignal(SIGINT), "survived the first");
}

// A handler would end its `pause`.
TEST_F(Signals, AThreadThatGetsOneIsNotDisturbed) {
  const auto interrupt_a_thread = [] {
    os::start_signal_thread();
    std::thread worker([] {
      pause();
      std::_Exit(2);
    });
    os::catch_interrupts();
    std::this_thread::sleep_for(50ms);
    pthread_kill(worker.native_handle(), SIGINT);
    await_interrupt();
    std::this_thread::sleep_for(50ms);
    std::_Exit(0);
  };
  EXPECT_EXIT(interrupt_a_thread(), testing::ExitedWithCode(0), "");
}

TEST_F(Signals, ReachAChild) {
  const auto stop_a_child = [] {
    os::catch_interrupts();
    kill(getpid(), SIGTERM);
    const os::Job job{.command = {"/bin/sleep", "20"}};
    std::_Exit(os::run_jobs({&job, 1}).front());
  };
  EXPECT_EXIT(stop_a_child(), testing::ExitedWithCode(128 + SIGTERM), "");
}

}  // namespace
}  // namespace gemmscope
