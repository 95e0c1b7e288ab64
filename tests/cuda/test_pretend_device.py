"""The pretend device refuses what CUDA refuses. Otherwise the tests on it could not fail."""

import pytest
import torch


@pytest.mark.parametrize(
    "mistake",
    [
        lambda on_gpu, on_cpu: on_gpu + on_cpu,
        lambda on_gpu, on_cpu: on_cpu[on_gpu],
        lambda on_gpu, on_cpu: on_cpu[0].add_(on_gpu[0]),
        lambda on_gpu, on_cpu: torch.stack([on_gpu[0], on_cpu[0]]),
        lambda on_gpu, on_cpu: (2 * on_gpu).view(-1, 1).numpy(),
    ],
)
@pytest.mark.cuda
def test_devices_cannot_be_mixed(mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.arange(3, device="cuda"), torch.arange(3))


@pytest.mark.cuda
def test_a_graph_repeats_only_the_devices_work():
    total, beta, graph = torch.zeros((), device="cuda"), torch.ones(()), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total.add_(beta.mul_(0.5))
    assert float(total) == 0
    for _ in range(3):
        graph.replay()
    assert (float(total), float(beta)) == (1.5, 0.5)


def test_a_capture_cannot_read_back(pretend_cuda):
    value = torch.ones((), device="cuda")
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        value.item()


def test_an_unmarked_test_sees_no_gpu():
    assert not torch.cuda.is_available()
    assert torch.ones(1).device.type == "cpu"
