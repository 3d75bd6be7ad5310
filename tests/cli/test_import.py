"""`db import` of a model's config.json."""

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

        def cells(op, *columns):
            return [[int(row[column]) for column in columns] for row in imports.rows(op)]

        decode = cells(
            "paged_attention", "batch", "heads", "kv_heads", "page_size", "window_left", "calls"
        )
        assert decode == [[4, 8, 1, 16, -1, 2], [4, 8, 1, 16, 127, 1]]
        assert cells("attention", "seqlen_q", "d", "causal") == [[512, 64, 1]] * 2
        assert cells("act_mul", "tokens", "inter") == [[4, 1408], [512, 1408]]

    def test_latent_attention_with_dense_shared_and_routed_layers(self, imports):
        config = DENSE | {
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
        config = DENSE | {"quantization_config": {"quant_method": "awq"}}
        assert reasons(imports("config.json", config, "--tokens=1")) == {
            "no op takes awq weights": 4
        }
        assert imports.weights() == {(5000, 1024)}

    @pytest.mark.parametrize(
        ("change", "words", "reason"),
        [
            ({}, ["--tp=3"], "--tp does not divide num_attention_heads (16)"),
            ({"hidden_size": -4}, [], "hidden_size is -4, which is not a size"),
            ({"moe_num_experts": 64}, [], "its experts are given as moe_num_experts"),
        ],
    )
    def test_a_model_that_cannot_be_read_is_refused(self, imports, change, words, reason):
        assert reason in imports.error("config.json", DENSE | change, *words)
