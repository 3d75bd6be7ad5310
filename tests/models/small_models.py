"""Small models of each family that generates: a configuration, and how it is quantised."""

SIZES = {
    "vocab_size": 333,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
SHORT = {"original_max_position_embeddings": 32}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 8.0, **SHORT}
SOME_SLIDING = {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
ROUTED = {
    "n_routed_experts": 8,
    "num_experts_per_tok": 2,
    "n_group": 4,
    "topk_group": 2,
    "moe_intermediate_size": 128,
    "first_k_dense_replace": 1,
}


def model(model_type, **keys):
    return {"model_type": model_type, **SIZES, **keys}


LLAMA = model("llama", rope_scaling=LLAMA3 | SHORT)
MIXTRAL = model("mixtral", **EXPERTS, intermediate_size=128)
GPT_OSS = model(
    "gpt_oss",
    **EXPERTS,
    **SOME_SLIDING,
    head_dim=64,
    intermediate_size=128,
    rope_scaling=YARN | {"truncate": False},
)
DEEPSEEK = model(
    "deepseek_v3",
    **ROUTED,
    num_attention_heads=2,
    q_lora_rank=128,
    rope_scaling=YARN | {"mscale": 1.0, "mscale_all_dim": 0.7},
    rms_norm_eps=0.1,
)
GEMMA3 = model(
    "gemma3_text",
    **SOME_SLIDING,
    head_dim=64,
    query_pre_attn_scalar=20,
    rope_scaling={"rope_type": "linear", "factor": 4.0},
)
SMALL_LATENTS = {
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 24,
    "qk_rope_head_dim": 8,
    "v_head_dim": 16,
}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.5] * 8, "long_factor": [*range(1, 9)]}

# name: (configuration, how it is saved)
CASES = {
    "llama": (LLAMA, {"shard_bytes": 200_000}),
    "llama.fp16": (
        model("llama", attention_bias=True, mlp_bias=True, tie_word_embeddings=True),
        {"dtype": "float16"},
    ),
    "llama.f32": (
        model("llama", rope_scaling={"rope_type": "dynamic", "factor": 2.0}),
        {"dtype": "float32"},
    ),
    "smollm3": (model("smollm3", no_rope_layer_interval=2), {}),
    "mistral": (model("mistral", sliding_window=9), {}),
    "ministral": (model("ministral", **SOME_SLIDING, head_dim=16), {}),
    "qwen2": (
        model("qwen2", use_sliding_window=True, sliding_window=9, max_window_layers=1),
        {"repetition_penalty": 3.0},
    ),
    "qwen3": (model("qwen3", head_dim=64, tie_word_embeddings=True, rope_scaling=YARN), {}),
    "gemma": (model("gemma", head_dim=32), {}),
    "gemma3": (GEMMA3, {}),
    "gemma3.with_a_tower": (GEMMA3, {"has_tower": True}),
    # Sequences that all stay short, since transformers changes factors between two tokens.
    "phi3": (
        model(
            "phi3",
            partial_rotary_factor=0.5,
            rope_scaling=LONGROPE,
            original_max_position_embeddings=128,
        ),
        {},
    ),
    "mixtral": (MIXTRAL, {}),
    "qwen3_moe": (
        model("qwen3_moe", **EXPERTS, moe_intermediate_size=64, mlp_only_layers=[0]),
        {"dtype": "float16"},
    ),
    "glm4_moe": (model("glm4_moe", **ROUTED, head_dim=32, use_qk_norm=True), {}),
    "gpt_oss": (GPT_OSS, {}),
    "deepseek_v3": (DEEPSEEK, {}),
    "deepseek_v3.small_latents": (
        DEEPSEEK | SMALL_LATENTS | {"q_lora_rank": None, "n_shared_experts": 2},
        {},
    ),
    "gpt_oss.mxfp4": (GPT_OSS, {"format": "gpt_oss"}),
    "deepseek_v3.fp8": (DEEPSEEK, {"format": "fp8_blocks"}),
    "deepseek_v3.int4": (DEEPSEEK, {"format": "W4A16_ASYM"}),
    "llama.fp8_static": (LLAMA, {"format": "FP8"}),
    "llama.desc_act": (LLAMA, {"format": "gptq", "dtype": "float16"}),
    "llama.mxfp4": (LLAMA, {"format": "MXFP4A16"}),
    "llama.modelopt": (LLAMA, {"format": "modelopt"}),
    "mixtral.awq": (MIXTRAL, {"format": "awq", "dtype": "float16"}),
    "mixtral.fp8": (MIXTRAL, {"format": "FP8_DYNAMIC"}),
    "mixtral.int8": (MIXTRAL, {"format": "W8A8"}),
    "mixtral.int4": (MIXTRAL, {"format": "W4A16"}),
    "mixtral.nvfp4": (MIXTRAL, {"format": "NVFP4A16"}),
}
