#include "cuda/graph.hpp"

#include "cuda/runtime.hpp"

namespace gemmscope::cuda {

Graph::Graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  // Relaxed, since a library may load its code or allocate during its first call.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  cudaGraph_t captured = nullptr;
  try {
    enqueue();
  } catch (...) {
    // A stream that is left capturing would fail every later row.
    if (cudaStreamEndCapture(stream, &captured) == cudaSuccess) cudaGraphDestroy(captured);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream, &captured), "cudaStreamEndCapture");
  const std::shared_ptr<CUgraph_st> graph(captured, cudaGraphDestroy);

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph.get()), "cudaGraphInstantiate");
  executable_.reset(executable, cudaGraphExecDestroy);
  check(cudaGraphUpload(executable, stream), "cudaGraphUpload");
}

void Graph::launch(cudaStream_t stream) const {
  check(cudaGraphLaunch(executable_.get(), stream), "cudaGraphLaunch");
}

}  // namespace gemmscope::cuda
