import torch

from dualnet.runtime.paging import PagedOut


def test_paged_out_tensors_keep_their_values_their_layout_and_what_is_written(tmp_path):
    kernel = torch.randn(9, 8, 7, 7).contiguous(memory_format=torch.channels_last)
    tensors = [torch.nn.Parameter(kernel), torch.randn(3001).bfloat16(), torch.ones(2)]
    expected = [each.detach().clone() for each in tensors]
    paged = PagedOut(tensors, tmp_path)
    for each in (tensors[1], expected[1]):
        each += 1
    paged.release()
    paged.bring_back()
    del paged
    torch.testing.assert_close(tensors, expected, check_stride=True)
    assert list(tmp_path.iterdir()) == []
