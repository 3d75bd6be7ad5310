"""pyhip_aot.torch.load(): what the ops read off their tensors, and how they fit into PyTorch."""

import inspect

import numpy as np
import plain
import pytest
import torch
from plain import error_of, i32, integers, normal
from torch.nn import functional

import pyhip_aot


@pytest.fixture(scope="module")
def own_package(tool, root, simulate, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    target = f"sim-{simulate}" if simulate else "sm_90a"
    sources = ["--templates", root / "tests/wheel/templates", "--db", folder]
    tool("build", *sources, "--target", target, "-o", folder / "own.pkg")
    return folder / "own.pkg"


@pytest.fixture
def accumulate(ops, own_package, simulate):
    return pyhip_aot.torch.load(own_package, simulate=simulate).accumulate


@pytest.mark.parametrize("rows", [(), (5,), (0,), (3, 4), (16, 1), (2, 1, 3), (2, 0)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_leading_axes_are_rows_as_for_linear(ops, rows, dtype):
    x, weight, bias = (integers(*shape, dtype=dtype) for shape in [(*rows, 40), (24, 40), (24,)])
    for _ in range(2):  # the second call is a remembered one
        assert torch.equal(ops.gemm(x, weight, bias), functional.linear(x, weight, bias))
        x = integers(*x.shape, dtype=dtype)


def test_a_remembered_call_is_not_mistaken_for_another(ops):
    a, b, stack = integers(9, 50), integers(24, 50), integers(3, 24, 40)
    for x, weight in [
        (a[:, :40], b[:, :40]),
        (a[:, 1:41], b[:, :40]),
        (a[:, :40].contiguous(), b[:, 3:43]),
        (integers(40, 9).T, integers(40, 24).T),
        (a[:1, :40].expand(9, 40), b[:, :40]),
        (integers(3, 9, 40), stack),
        (integers(9, 3, 40).transpose(0, 1), b[:, :40]),
    ]:
        expected = x @ weight.mT
        assert torch.equal(ops.gemm(x, weight), expected)
        assert torch.equal(ops.gemm(x, weight, activation="relu"), expected.relu())
    x, y = integers(8, 8), integers(8, 8)
    assert torch.equal(ops.gemm(a=x, b=y), ops.gemm(b=x, a=y).T)


def test_subclasses_of_tensor(ops):
    class Weight(torch.nn.Parameter):
        pass

    x, weight = integers(3, 8), integers(4, 8)
    assert torch.equal(ops.gemm(x, Weight(weight, False)), x @ weight.T)
    assert torch.equal(ops.gemm.default(x, Weight(weight, False)), x @ weight.T)
    fake = torch._subclasses.FakeTensorMode().from_tensor
    assert ops.gemm(fake(x), fake(weight)).shape == (3, 4)


def test_out_is_written_and_returned(ops):
    x, weight, wide = integers(2, 3, 16), integers(8, 16), torch.zeros(2, 3, 24)
    part = wide[..., 8:16]
    assert ops.gemm(x, weight, out=part) is part and wide._version == 1
    assert torch.equal(wide, functional.pad(x @ weight.T, (8, 8)).float())


def test_only_outputs_that_are_written_are_returned(ops):
    x, residual, weight = normal(2, 3, 64), normal(2, 3, 64), normal(64)
    assert error_of(ops.rms_norm(x, weight), functional.rms_norm(x.double(), [64]) * weight) < 4e-3
    total = x + residual
    y, z = ops.rms_norm(x, weight, residual, eps=np.float32(1e-5), out=(x, residual))
    assert y is x and z is residual and torch.equal(z, total)
    q = normal(1, 5, 2, 32)
    assert ops.attention(q, q, q, return_lse=True)[1].shape == (1, 5, 2)


def test_inter_is_read_from_the_tensors(ops):
    x = normal(2, 3, 32)
    assert error_of(ops.act_mul(x), functional.silu(x[..., :16].double()) * x[..., 16:]) < 4e-3


@pytest.mark.parametrize("cache", ["nhd", "fp8", "five axes"])
@pytest.mark.parametrize("queries", [(1, 1), (2, 2), (1, 3)])
def test_paged_attention_reads_its_options_from_the_tensors(ops, cache, queries):
    lengths, table = (20, 7), i32(2, 0, 1, 3).view(2, 2)
    q, k, v = normal(sum(queries), 4, 64), normal(4, 16, 2, 64), normal(4, 16, 2, 64)
    more = {} if queries[0] == queries[1] else {"cu_seqlens_q": i32(0, 1, 4)}
    caches = k, v
    if cache == "fp8":
        caches = [t.to(pyhip_aot.torch.fp8_dtype(ops, q.device)) for t in caches]
        k, v = (2 * t.float() for t in caches)
        more |= {"k_scale": torch.tensor(2.0), "v_scale": torch.tensor([2.0])}
    elif cache == "five axes":
        caches = k.view(4, 16, 2, 8, 8).permute(0, 2, 3, 1, 4), v.permute(0, 2, 3, 1)
        caches = [t.contiguous() for t in caches]
    found = ops.paged_attention(q, *caches, table, i32(*lengths), **more)
    expected = [
        plain.attention(own, *(t[pages].flatten(0, 1)[:length] for t in (k, v)))
        for own, pages, length in zip(q.split(queries), table, lengths, strict=True)
    ]
    assert error_of(found, torch.cat(expected)) < 6e-3


def test_mistakes_are_ordinary_exceptions_that_name_the_cause(ops):
    a = integers(4, 8)
    for kind, message, values, keywords in [
        (TypeError, "b is fp16, where it could be bf16", (a, a.half()), {}),
        (TypeError, "a is f32", (a.float(), a.float()), {}),
        (ValueError, r"b has the shape \[4, 9\], but needs \[4, 8\]", (a, integers(4, 9)), {}),
        (TypeError, "b is missing", (a,), {}),
        (TypeError, "b is a list, not a tensor", (a, [1]), {}),
        (TypeError, "no parameter alpha", (a, a), {"alpha": 2}),
        (ValueError, "tanh is not one of", (a, a), {"activation": "tanh"}),
        (ValueError, "c has strides", (a, a), {"out": integers(4, 4).T}),
        (ValueError, "b on meta", (a, a.to("meta")), {}),
    ]:
        with pytest.raises(kind, match=message):
            ops.gemm(*values, **keywords)


def test_a_tensor_that_needs_a_gradient_is_refused(ops):
    x, weight = integers(4, 8), integers(4, 8)
    ops.gemm(x, weight)
    with torch.no_grad():
        assert not ops.gemm(x, weight.requires_grad_()).requires_grad
    for gemm in (ops.gemm, torch.compile(ops.gemm, backend="eager")):
        with pytest.raises(RuntimeError, match="b needs a gradient"):
            gemm(x, weight)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        ops.gemm.default(x, weight).sum().backward()


def test_a_users_op_has_a_signature_and_updates_its_tensor(accumulate):
    assert list(inspect.signature(accumulate).parameters)[:4] == ["x", "total", "offsets", "out"]
    assert accumulate.__doc__.startswith("total += gain * x")
    x, offsets, total = integers(5, dtype=torch.float32), torch.arange(5.0), torch.ones(5)
    evens = accumulate(x, total, offsets, gain=0.5)
    assert torch.equal(total, 1 + x / 2 + offsets) and torch.equal(evens, total[::2])
    with pytest.raises(TypeError, match="offsets is missing"):
        accumulate(x, total, shift=1)


def test_pytorch_accepts_the_registrations(ops, accumulate):
    x, weight = integers(2, 4, 8), integers(6, 8)
    torch.library.opcheck(ops.gemm.default, (x, weight))
    torch.library.opcheck(ops.rms_norm.default, (x, weight[0], x + 1))
    torch.library.opcheck(accumulate.default, (torch.ones(2, 5), torch.ones(2, 5)))


def test_a_compiled_function_is_whole_and_keeps_its_rows_dynamic(ops, simulate):
    def mlp(x, gain, up, down, out):
        normed, total = ops.rms_norm(x, gain, x)
        ops.gemm(ops.act_mul(ops.gemm(normed, up)), down, out=out)
        return ops.softmax(out + total)

    backend = "aot_eager" if simulate else "inductor"
    compiled = torch.compile(mlp, fullgraph=True, dynamic=True, backend=backend)
    weights = normal(32), normal(96, 32), normal(32, 48, deviation=0.01)
    for rows, stance in ((3, "default"), (7, "fail_on_recompile")):
        x, theirs, ours = (normal(2, rows, 32) for _ in range(3))
        with torch.compiler.set_stance(stance):
            assert torch.equal(compiled(x, *weights, ours), mlp(x, *weights, theirs))
        assert torch.equal(ours, theirs)


def test_side_streams_and_graphs(gpu, ops):
    x, weight, side = torch.zeros(3, 4099).bfloat16(), integers(64, 4099), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**8)
        late = ops.gemm(x.fill_(1), weight, out_dtype="f32")
    torch.cuda.synchronize()
    assert torch.equal(late[0], weight.float().sum(1))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        replayed = ops.gemm(x[:2], weight, out_dtype="f32")
    x.fill_(2)
    graph.replay()
    assert torch.equal(replayed, 2 * late[:2])
