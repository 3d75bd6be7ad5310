"""`db import` of a model's config.json."""

import os

import pytest

DENSE = {
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "num_hidden_layers": 3,
    "hidden_size": 1024,
    "intermediate_size": 2816,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "vocab_size": 5000,
}
SPARSE = DENSE | {
    "model_type": "qwen3_moe",
    "head_dim": 128,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 1536,
}
OUTPUT, GATE_UP, DOWN = (1024, 1024), (5632, 1024), (1024, 2816)
FP8_BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128]}


def cells(imports, op, *columns):
    return [tuple(row[column] for column in columns) for row in imports.rows(op)]


def tables(imports):
    return {table.parent.name for table in imports.db.glob("*/*.csv")}


def reasons(report):
    return {row["because"]: row["not_served"] for row in report["unserved"]}


class TestModels:
    def test_a_dense_model_has_five_products_at_each_token_count(self, imports):
        imports("config.json", DENSE, "--tp=2", "--tokens=1,48")
        weights = {(640, 1024), (1024, 512), (2816, 1024), (1024, 1408), (2500, 1024)}
        assert imports.shapes() == {(m, n, k) for m in (1, 48) for n, k in weights}
        assert {r["calls"] for r in imports.rows() if r["n"] != "2500"} == {"3"}

    def test_head_dim_is_honoured_and_kv_heads_are_replicated(self, imports):
        config = {"text_config": {**DENSE, "head_dim": 128}, "vision_config": {"hidden_size": 72}}
        imports("config.json", config, "--tp=8", "--tokens=1")
        assert {((2 + 2) * 128, 1024), (1024, 2 * 128)} <= imports.weights()

    def test_modules_left_unquantised_stay_in_bf16(self, imports):
        config = {
            "model_type": "gpt_oss",
            "num_hidden_layers": 2,
            "hidden_size": 2880,
            "intermediate_size": 2048,
            "head_dim": 64,
            "num_attention_heads": 64,
            "num_key_value_heads": 8,
            "num_local_experts": 16,
            "num_experts_per_tok": 2,
            "vocab_size": None,
            "quantization_config": {
                "quant_method": "mxfp4",
                "modules_to_not_convert": ["model.layers.*.self_attn"],
            },
        }
        imports("config.json", config, "--tp=8", "--tokens=64")
        assert imports.weights() == {(640, 2880), (2880, 512), (16, 2880)}
        assert {r["dtype"] for r in imports.rows()} == {"bf16"}
        experts = [imports.rows("moe")[0][c] for c in ("tokens", "inter", "experts", "quant")]
        assert experts == ["64", "256", "16", "mxfp4_weights"]
        imports("config.json", config, "--tp=8", "--tokens=64", "--op=gemm_mxfp4")
        assert imports.shapes("gemm_mxfp4") == {(8, 512, 2880), (8, 2880, 256)}

    def test_a_layers_other_ops_come_too_for_a_batch_and_for_a_prompt(self, imports):
        config = DENSE | {
            "layer_types": ["sliding_attention"] + ["full_attention"] * 2,
            "sliding_window": 128,
        }
        imports("config.json", config, "--tp=2", "--tokens=4,512", "page_size=16")

        columns = ("varlen", "batch", "heads", "kv_heads", "page_size", "window_left", "calls")
        assert [
            row[1:] for row in cells(imports, "paged_attention", *columns) if row[0] == "0"
        ] == [
            ("4", "8", "1", "16", "-1", "2"),
            ("4", "8", "1", "16", "127", "1"),
        ]
        assert cells(imports, "attention", "seqlen_q", "d", "causal") == [("512", "64", "1")] * 2
        assert cells(imports, "act_mul", "tokens", "inter") == [("4", "1408"), ("512", "1408")]

    def test_a_servers_ragged_calls_come_up_to_the_models_context(self, imports):
        imports("config.json", DENSE | {"max_position_embeddings": 131072}, "--tokens=4,512")
        rows = cells(imports, "paged_attention", "varlen", "batch", "q_len", "total_q", "max_pages")
        assert {row[1:] for row in rows if row[0] == "1"} == {
            (*queries, str(keys // 64))
            for queries in [("4", "1", "4"), ("1", "512", "512")]
            for keys in (4096, 32768, 131072)
        }

    def test_latent_attention_with_dense_shared_and_routed_layers(self, imports):
        config = DENSE | {
            "model_type": "deepseek_v3",
            "q_lora_rank": 384,
            "kv_lora_rank": 128,
            "qk_nope_head_dim": 64,
            "qk_rope_head_dim": 32,
            "v_head_dim": 48,
            "n_routed_experts": 8,
            "n_shared_experts": 1,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 352,
            "first_k_dense_replace": 1,
            "vocab_size": None,
        }
        imports("config.json", config, "--tp=2", "--ep=2", "--tokens=1", "--op=gemm")
        calls = {(int(r["n"]), int(r["k"])): int(r["calls"]) for r in imports.rows()}
        attention = [(544, 1024), (384, 1024), (160, 1024), (768, 384), (896, 128), (1024, 384)]
        dense = [(2816, 1024), (1024, 1408)]
        sparse = [(8, 1024), (352, 1024), (1024, 176), (704, 1024), (1024, 352)]
        assert calls == (
            dict.fromkeys(attention, 3) | dict.fromkeys(dense, 1) | dict.fromkeys(sparse, 2)
        )

    def test_an_unknown_quantisation_is_explained(self, imports):
        config = DENSE | {"quantization_config": {"quant_method": "hqq"}}
        assert reasons(imports("config.json", config, "--tokens=1")) == {
            "no op takes hqq weights": 4
        }
        assert imports.weights() == {(5000, 1024)}

    @pytest.mark.parametrize(
        ("change", "words", "reason"),
        [
            ({}, ["--tp=3"], "--tp does not divide num_attention_heads (16)"),
            ({"hidden_size": -4}, [], "hidden_size is -4, which is not a size"),
            ({"hidden_size": "wide"}, [], 'hidden_size is "wide", which is not a size'),
            ({"layer_types": ["full_attention"]}, [], "describes 1 layer, and the model has more"),
            ({"kv_lora_rank": 512}, [], "its latent attention is given as kv_lora_rank"),
            (
                {"num_attention_heads": 28, "num_key_value_heads": 4, "head_dim": 64},
                ["--tp=7"],
                "--tp 7 cannot share num_key_value_heads (4)",
            ),
            ({"moe_num_experts": 64}, [], "its experts are given as moe_num_experts"),
        ],
    )
    def test_a_model_that_cannot_be_read_is_refused(self, imports, change, words, reason):
        assert reason in imports.error("config.json", DENSE | change, *words)


class TestFamilies:
    """tests/models holds every family against transformers. These need no more than the tool."""

    @pytest.mark.parametrize(
        ("model_type", "message"),
        [("example_net", "model_type example_net is not known"), (None, "has no model_type")],
    )
    def test_an_unknown_model_is_refused_unless_it_is_like_another(
        self, imports, model_type, message
    ):
        config = DENSE | {"model_type": model_type}
        assert message in imports.error("config.json", config, "--target=gfx942", status=2)
        assert not imports.db.exists()
        imports("config.json", config, "--like=qwen2", "--tokens=1")
        assert ("1280", "1") in cells(imports, "gemm", "n", "bias")

    def test_a_model_that_is_only_alike_does_not_take_sizes_in_silence(self, imports):
        assert "--like lama names no" in imports.error("c.json", DENSE, "--like=lama", status=2)
        other = {"model_type": "other", "dtype": "bfloat16", "d_model": 512}
        assert "it has no hidden_size" in imports.error("c.json", other, "--like=llama")
        words = [
            "db",
            "import",
            imports.write("c.json", DENSE),
            "--like=mistral",
            "--target=gfx942",
        ]
        assert "sliding_window=4096" in imports.tool(*words, cwd=imports.folder).stderr

    @pytest.mark.parametrize(
        ("change", "cause", "absent"),
        [
            ({"hidden_act": "mish"}, "activation=mish", "act_mul"),
            ({"model_type": "qwen3_next"}, "linear attention", "paged_attention"),
            (
                {"model_type": "nemotron_h", "hybrid_override_pattern": "M-M"},
                "Mamba (2 layers)",
                "paged_attention",
            ),
            ({"model_type": "gpt_oss", "swiglu_limit": 10.0}, "swiglu_limit", "moe"),
            ({"vision_config": {"depth": 27}}, "vision tower (27 layers)", "layer_norm"),
        ],
    )
    def test_what_no_op_can_do_is_named_and_gets_no_row(self, imports, change, cause, absent):
        assert cause in " ".join(reasons(imports("config.json", DENSE | change, "--tokens=16")))
        assert absent not in tables(imports)

    def test_ids_count_the_experts_of_all_ranks(self, imports):
        imports("config.json", SPARSE, "--ep=4", "--tokens=16")
        assert cells(imports, "moe", "experts", "global_experts") == [("32", "128")]
        assert cells(imports, "topk_softmax", "experts") == [("128",)]


def group(targets, bits=8, strategy="channel", kind="float", **weights):
    tensor = {"type": kind, "num_bits": bits}
    return {
        "targets": targets,
        "weights": tensor | {"strategy": strategy} | weights,
        "input_activations": tensor,
    }


def weights_only(**weights):
    return group(["Linear"], 4, "group", **weights) | {"input_activations": None}


def compressed(*groups):
    named = {f"group_{number}": each for number, each in enumerate(groups)}
    return {"quant_method": "compressed-tensors", "config_groups": named}


class TestQuantisation:
    @pytest.fixture
    def quantised(self, imports):
        def run(quantisation, *words, config=DENSE):
            config = config | {"vocab_size": None, "quantization_config": quantisation}
            return imports("config.json", config, "--tokens=16", *words)

        return run

    def test_each_module_follows_the_group_that_targets_it(self, imports, quantised):
        quantised(
            compressed(
                group([r"re:.*mlp\.(?:gate|up)_proj$"], 4, "tensor_group", group_size=16),
                group(["re:.*_proj$"], strategy="block", block_structure=[128, 128]),
                group([f"model.layers.{layer}.mlp.down_proj" for layer in range(3)]),
            )
            | {"ignore": ["re:.*o_proj"]}
        )
        assert imports.weights("gemm_nvfp4") == {GATE_UP}
        assert set(cells(imports, "gemm_fp8", "n", "scaling")) == {
            ("1280", "block"),
            ("1024", "row"),
        }
        assert imports.weights() == {OUTPUT}
        assert {row["format"] for row in imports.rows("quantize")} == {"e4m3fnuz", "nvfp4"}

    def test_modules_that_no_group_targets_stay_plain(self, imports, quantised):
        quantised(compressed(group([r"re:.*mlp\..*_proj$", "re:.*v_proj"])))
        assert imports.weights("gemm_fp8") == {GATE_UP, DOWN, (128, 1024)}
        assert imports.weights() == {OUTPUT, (128, 1024)}

    @pytest.mark.parametrize(
        ("quantisation", "scaling"),
        [
            ({"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}, "row"),
            ({"quant_method": "modelopt", "quant_algo": "FP8_PB_WO"}, "block"),
            ({"quant_method": "modelopt", "quant_algo": "FP8"}, "tensor"),
            (compressed(group(["Linear"], strategy="tensor")), "tensor"),
        ],
    )
    def test_kinds_of_fp8(self, imports, quantised, quantisation, scaling):
        quantised(quantisation)
        assert cells(imports, "gemm_fp8", "scaling") == [(scaling,)] * 4

    @pytest.mark.parametrize(
        ("quantisation", "cause"),
        [
            (FP8_BLOCKS | {"weight_block_size": [64, 64]}, "[64,64]-block FP8"),
            (compressed(group(["Linear"], strategy="group", group_size=32)), "MXFP8"),
            (compressed(group(["Linear"]) | {"input_activations": None}), "weight-only FP8"),
            (compressed(group(["Linear"], 4, kind="int")), "INT4 inputs with INT4"),
            (compressed(group(["Linear"], type="int")), "FP8 inputs with INT8"),
            (compressed(group(["Linear"], kind="int", symmetric=False)), "asymmetric INT8"),
            ({"quant_method": "gptq", "bits": 3}, "3-bit GPTQ"),
            ({"quant_method": "awq", "version": "GEMV"}, "AWQ's gemv layout of"),
            ({"quant_method": "gptq", "checkpoint_format": "marlin"}, "GPTQ's marlin layout of"),
            ({"quant_method": "awq", "group_size": 16}, "16-wide groups of INT4"),
        ],
    )
    def test_kinds_that_no_op_takes(self, imports, quantised, quantisation, cause):
        assert reasons(quantised(quantisation)) == {f"no op takes {cause} weights": 4}
        assert not tables(imports) & {"gemm", "gemm_fp8", "quantize"}

    @pytest.mark.parametrize(
        ("quantisation", "groups", "gathers"),
        [
            (
                {"quant_method": "awq", "bits": 4, "group_size": 64, "version": "gemm"},
                {"64"},
                False,
            ),
            ({"quant_method": "gptq", "bits": 4, "desc_act": True}, {"128"}, True),
            ({"quant_method": "gptq", "group_size": -1, "desc_act": True}, None, False),
            (compressed(weights_only(type="int", group_size=32)), {"32"}, False),
            (compressed(weights_only(type="int", group_size=32, actorder="group")), {"32"}, True),
        ],
    )
    def test_kinds_of_int4(self, imports, quantised, quantisation, groups, gathers):
        assert quantised(quantisation, "dtype=fp16")["unserved"] == []
        rows = imports.rows("gemm_int4")
        assert [row["dtype"] for row in rows] == ["fp16"] * 4
        assert {row["group"] for row in rows} == (groups or {row["k"] for row in rows})
        assert ("gather_columns" in tables(imports)) == gathers

    def test_int8_with_a_static_scale(self, imports, quantised):
        tensor = {"type": "int", "num_bits": 8, "strategy": "tensor", "dynamic": False}
        quantised(compressed({"weights": tensor, "input_activations": tensor}))
        assert cells(imports, "gemm_int8", "scaling") == [("tensor",)] * 4
        assert set(cells(imports, "quantize", "format", "scaling")) == {("int8", "static")}

    @pytest.mark.parametrize(
        ("quantisation", "quant", "product"),
        [
            ({"quant_method": "awq"}, "int4", "gemm_int4"),
            ({"quant_method": "w8a8_int8"}, "int8", "gemm_int8"),
            ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "nvfp4_weights", "gemm_nvfp4"),
            (compressed(weights_only(group_size=16)), "nvfp4_weights", "gemm_nvfp4"),
        ],
    )
    def test_quantised_experts(self, imports, quantised, quantisation, quant, product):
        assert quantised(quantisation, config=SPARSE)["unserved"] == []
        assert cells(imports, "moe", "quant") == [(quant,)]
        assert imports.weights(product) == {(2560, 1024), (1024, 2048)}

    def test_a_rank_with_parts_of_groups_has_smaller_ones(self, imports, quantised):
        quantised({"quant_method": "awq"}, "--tp=8", config=SPARSE)
        assert cells(imports, "moe", "inter", "group") == [("192", "64")]

    @pytest.mark.parametrize("dtype", ["bf16", "fp16"])
    def test_dtype_is_the_models_and_not_the_fp8_products(self, imports, quantised, dtype):
        report = quantised(FP8_BLOCKS, f"dtype={dtype}", config=DENSE | {"torch_dtype": None})
        assert report["unserved"] == []
        assert set(cells(imports, "gemm_fp8", "dtype", "out_dtype")) == {("e4m3fnuz", dtype)}
        assert set(cells(imports, "rms_norm", "dtype")) == {(dtype,)}

    def test_a_cut_does_not_split_a_block_of_scales(self, imports, quantised):
        report = quantised(FP8_BLOCKS, "--tp=8", config=SPARSE | {"mlp_only_layers": [0]})
        assert cells(imports, "moe", "inter") == [("256",)]
        assert {(2 * 384, 1024), (1024, 384)} <= imports.weights("gemm_fp8")
        assert "192 is padded to 256" in str(report["differences"])
        assert "64 of 128 channels" in " ".join(reasons(quantised(FP8_BLOCKS, "--tp=2")))

    def test_a_width_that_is_not_cut_is_not_padded(self, imports, quantised):
        quantised(FP8_BLOCKS, config=DENSE | {"intermediate_size": 576})
        assert (1024, 576) in imports.weights("gemm_fp8")

    @pytest.mark.parametrize(
        "pattern",
        [
            r"re:model\.layers\.(?:0|1|2)\.mlp\.down_proj$",
            r"re:(?!.*(?:attn|up|gate)).*?\w+$",
            r"re:.*x{0,2}y?\.d[a-o]wn_|nothing",
            r"re:language_model\.model\.layers\.\d+\.mlp\.down",
            r"layers\.\d+\.mlp\.(?:down_proj|gate)",
            "model.language_model.layers.*.down_proj",
            r"re:(?!.*language_model).*|.*(?:zzz)?(?:down|nothing)_proj",
            "down_proj",
        ],
    )
    def test_patterns_as_python_reads_them(self, imports, quantised, pattern):
        quantised(FP8_BLOCKS | {"ignore": [pattern, "mlp.gate", "re:(.*)*(.*)*!"]})
        assert imports.weights() == {DOWN}

    @pytest.mark.parametrize("pattern", [r"re:(a)\1", "re:(a"])
    def test_a_pattern_that_cannot_be_read_is_refused(self, imports, pattern):
        config = DENSE | {"quantization_config": FP8_BLOCKS | {"ignore": [pattern]}}
        assert f"{pattern} cannot be read" in imports.error("config.json", config)

    @pytest.mark.parametrize(("form", "experts"), [("re:{}", 64), ("re:^(?:{})$", 64), ("{}", 768)])
    def test_long_lists_of_modules_are_quick(self, imports, quantised, form, experts):
        names = [
            form.format(f"model.layers.{layer}.mlp.experts.{expert}.{name}_proj")
            for layer in range(20)
            for expert in range(experts)
            for name in ("gate", "up", "down")
        ]
        start = os.times().children_user
        quantised(FP8_BLOCKS | {"ignore": names}, config=SPARSE | {"num_hidden_layers": 61})
        assert os.times().children_user - start < 5
        assert sorted(cells(imports, "moe", "quant", "calls")) == [
            ("fp8_block", "41"),
            ("none", "20"),
        ]


class TestCoverage:
    @pytest.fixture
    def gemms(self, tool, kernels_pkg, tmp_path):
        tool("subset", kernels_pkg, "--target=gfx942", "--op=gemm", "-o", tmp_path / "gemm.pkg")
        return tmp_path / "gemm.pkg"

    @pytest.mark.parametrize(
        ("config", "missing"), [(DENSE, {"act_mul"}), (SPARSE, {"moe", "topk_softmax"})]
    )
    def test_a_package_that_lacks_a_models_ops_does_not_cover_it(
        self, imports, tool, gemms, config, missing
    ):
        file = imports.folder / imports.write("config.json", config)
        words = ["coverage", gemms, file, "--tokens=16", "--require=general"]
        lacking = missing | {"paged_attention", "rms_norm", "rope_cache"}
        lacking |= {"embedding", "repetition_penalty", "sample"}
        assert set(reasons(tool.json(*words, status=1))) == {
            f"there is no op {op}" for op in lacking
        }
        assert tool.json(*words, "--op=gemm")["not_served"] == 0
        assert set(reasons(tool.json(*words, "--op=gemm,rms_norm", status=1))) == {
            "there is no op rms_norm"
        }
        note = tool("subset", gemms, "--shapes", file, "-o", imports.folder / "cut.pkg").stderr
        assert all(f"there is no op {op}" in note for op in lacking)

    @pytest.mark.parametrize("contents", ["", "M,N,K\n"])
    def test_no_shapes_meet_no_requirement(self, imports, tool, gemms, contents):
        file = imports.folder / imports.write("shapes.csv", contents)
        message = tool.error("coverage", gemms, file, "--op=gemm", "--require=exact")
        assert "there are no shapes in" in message
