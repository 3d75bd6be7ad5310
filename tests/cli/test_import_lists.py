"""`db import` and `coverage`: lists, sheets and logs, as tools write and people save them."""

import ctypes
import json

import pytest


def reasons(report):
    return {row["because"]: row["not_served"] for row in report["unserved"]}


def bench_line(m, n, k, transposes="TN", extra="--alpha 1.000000 --beta 0.000000"):
    lda = k if transposes[0] == "T" else m
    return (
        f"hipblaslt-bench --api_method c -m {m} -n {n} -k {k} --lda {lda} --ldb {k} --ldd {m}  "
        f"{extra} --transA {transposes[0]} --transB {transposes[1]} --batch_count 1  "
        "--a_type bf16_r --b_type bf16_r --d_type bf16_r --bias_type f32_r\n"
    )


TUNABLE = """Validator,PT_VERSION,2.5.0
Validator,GCN_ARCH_NAME,gfx90a:sramecc+:xnack-
GemmTunableOp_Half_TN,tn_32000_64_8192,Gemm_Hipblaslt_7,0.25
GemmTunableOp_BFloat16_TN,tn_512_3_256_ld_256_4096_512,Default,inf
"""

AITER = """gfx,cu_num,M,N,K,bias,dtype,outdtype,solidx,splitK,us,kernelName
gfx942,80,16,1536,512,False,torch.bfloat16,torch.bfloat16,4,0,3.5,some_kernel
gfx942,304,32,1536,512,False,torch.float16,torch.float16,-1,0,nan,None
"""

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

MISSES = "gemm m=3 n=512 k=256 dtype=fp16 target=gfx942 cus=80\n"


class TestLogs:
    def test_a_tunableop_signature_is_column_major_and_names_its_target(self, imports):
        imports("results.csv", TUNABLE, target=None)
        rows = [(r["m"], r["n"], r["k"], r["dtype"]) for r in imports.rows(target="gfx90a")]
        assert rows == [("3", "512", "256", "bf16"), ("64", "32000", "8192", "fp16")]

    def test_a_bench_log_is_column_major_and_repeats_are_calls(self, imports):
        log = "starting\n" + bench_line(1280, 2, 640) * 3 + "[rank 0] " + bench_line(96, 7, 64)
        report = imports("server.log", log)
        rows = [(r["m"], r["n"], r["k"], r["calls"]) for r in imports.rows()]
        assert rows == [("2", "1280", "640", "3"), ("7", "96", "64", "1")]
        assert (report["files"][0]["other_lines"], report["differences"]) == (1, [])

    def test_what_cannot_be_served_is_counted_and_explained(self, imports):
        log = [
            bench_line(128, 1, 64, "NN") * 2,
            bench_line(128, 2, 64, "TT"),
            bench_line(128, 3, 64, extra="--beta 1.0"),
            bench_line(128, 4, 64, extra="--grouped_gemm"),
            bench_line(128, 5, 64),
        ]
        report = imports("server.log", "".join(log))
        assert reasons(report) == {
            "an alpha other than 1, or a beta other than 0, is not our gemm": 1,
            "a grouped GEMM is not our gemm": 1,
        }
        assert (report["served"], report["not_served"]) == (4, 2)
        layouts = [(r["m"], r["a_layout"], r["b_layout"]) for r in imports.rows()]
        assert layouts == [("1", "mk", "kn"), ("2", "km", "nk"), ("5", "mk", "nk")]

    def test_every_option_is_part_of_the_key(self, imports):
        lines = [
            bench_line(128, 8, 64, transposes, extra).replace("bf16_r", dtype)
            for transposes in ("TN", "NN")
            for extra in ("", "--bias_vector")
            for dtype in ("bf16_r", "f16_r")
        ]
        imports("server.log", "".join(lines))
        assert len({(r["bias"], r["dtype"], r["b_layout"]) for r in imports.rows()}) == 8

    @pytest.mark.parametrize(("target", "dtype"), [("gfx942", "e4m3fnuz"), ("gfx950", "e4m3fn")])
    def test_fp8_becomes_the_targets_own_kind(self, imports, target, dtype):
        line = bench_line(128, 8, 64, extra="--scaleA 2").replace("bf16_r", "f8_r", 2)
        imports("server.log", line, target=target)
        assert [(r["dtype"], r["scaling"]) for r in imports.rows("gemm_fp8", target)] == [
            (dtype, "row")
        ]

    @pytest.mark.parametrize(
        ("dtype", "flags", "op", "cells"),
        [
            ("f8_r", "--scaleA v --scaleB v", "gemm_fp8", {"scaling": "row"}),
            ("f8_r", "--scaleA s --scaleB s", "gemm_fp8", {"scaling": "tensor"}),
            ("f8_r", "--scaleA 1 --scaleB 1 --swizzleA", "gemm_fp8", {"b_layout": "shuffled"}),
            ("bf16_r", "--scaleA 0 --scaleB 0 --swizzleA", "gemm", {"b_layout": "shuffled"}),
            ("f4_r", "--scaleA 3 --scaleB 3", "gemm_mxfp4", {"scale_layout": "plain"}),
            ("f4_r", "--scaleA 1001 --scaleB 1001", "gemm_mxfp4", {"scale_layout": "shuffled"}),
        ],
    )
    def test_a_bench_logs_scales_and_swizzle(self, imports, dtype, flags, op, cells):
        imports("a.log", bench_line(128, 8, 256, extra=flags).replace("bf16_r", dtype, 2))
        assert cells.items() <= imports.rows(op)[0].items()

    @pytest.mark.parametrize(
        ("dtype", "flags", "reason"),
        [
            ("f8_r", "--scaleA 3 --scaleB 3", "no op takes MXFP8"),
            ("f8_r", "--scaleA 5 --scaleB 5", "lacks the scales of --scaleA 5"),
            ("f8_r", "--scaleA 1 --scaleB 2", "in two ways"),
            ("f4_r", "--scaleA 4 --scaleB 4", "lacks the scales of --scaleA 4"),
            ("bf16_r", "--scaleA 1 --scaleB 1", "scales its 16-bit inputs"),
            ("bf16_r", "--swizzleB", "--swizzleB"),
        ],
    )
    def test_scales_and_swizzles_that_no_op_has(self, imports, dtype, flags, reason):
        line = bench_line(128, 8, 256, extra=flags).replace("bf16_r", dtype, 2)
        (given,) = reasons(imports("a.log", line))
        assert reason in given and not imports.db.exists()

    def test_another_librarys_log_is_not_taken_for_an_empty_one(self, imports):
        log = bench_line(128, 1, 64).replace("hipblaslt", "otherblas")
        assert "is in no format that can be imported" in imports.error("a.log", log)

    def test_a_miss_log_keeps_a_cu_count_above_the_usual_one(self, imports):
        imports("misses.log", MISSES.replace("gfx942 cus=80", "sm_100a cus=160"), target=None)
        assert imports.rows(target="sm_100a")[0]["cus"] == "160"


class TestMissLogs:
    LINE = "gemm m=21 n=768 k=4096 dtype=fp16 target=gfx942 cus=304"

    def notes(self, imports, log):
        file = imports.write("misses.log", log)
        return imports.tool("db", "import", file, cwd=imports.folder).stderr

    def test_a_line_cut_anywhere_is_named_and_the_rest_are_imported(self, imports):
        cuts = [self.LINE[:length] + "<cut>\n" for length in range(1, len(self.LINE))]
        notes = self.notes(imports, "".join(cuts) + MISSES)
        assert "misses.log:1: skipped, since it is cut short" in notes
        assert f"{len(cuts)} damaged lines skipped" in notes
        assert imports.shapes() == {(3, 512, 256)}

    @pytest.mark.parametrize(
        "damaged",
        [LINE[:20], LINE[:20] + "\n", LINE[:19], LINE[:-1], LINE[:-10], LINE[:20] + MISSES],
    )
    def test_a_cut_line_with_no_mark_is_no_row(self, imports, damaged):
        assert "misses.log:2: skipped" in self.notes(imports, MISSES + damaged)
        assert imports.shapes() == {(3, 512, 256)}

    def test_a_whole_line_needs_no_line_feed(self, imports):
        assert self.notes(imports, MISSES + self.LINE) == ""
        assert self.notes(imports, MISSES + MISSES.replace("m=3", "m=4").strip()) == ""
        assert {m for m, _, _ in imports.shapes()} == {3, 4, 21}

    def test_a_full_log_says_so(self, imports):
        assert "was full" in self.notes(imports, MISSES + "# full: later misses are lost\n")
        assert imports.shapes() == {(3, 512, 256)}


def experts(activations, weights, scales):
    return (
        "token,model_dim,inter_dim,expert,topk,dtype,q_dtype_a,q_dtype_w,q_type\n"
        f"16,1024,256,8,2,torch.bfloat16,torch.{activations},torch.{weights},QuantType.{scales}\n"
    )


class TestSheets:
    @pytest.mark.parametrize(
        ("activations", "quant"), [("float4_e2m1fn_x2", "mxfp4"), ("bfloat16", "mxfp4_weights")]
    )
    def test_the_activations_of_fp4_experts(self, imports, activations, quant):
        imports("fmoe.csv", experts(activations, "float4_e2m1fn_x2", "per_1x32"))
        assert imports.rows("moe")[0]["quant"] == quant

    @pytest.mark.parametrize(
        ("types", "reason"),
        [
            (("float8_e4m3fn", "float4_e2m1fn_x2", "per_1x32"), "fp8 activations with fp4 weights"),
            (("float8_e4m3fn", "float8_e4m3fn", "per_1x32"), "MXFP8"),
            (("bfloat16", "float8_e4m3fn", "per_Token"), "bf16 activations with fp8 weights"),
        ],
    )
    def test_experts_that_no_op_takes(self, imports, types, reason):
        (given,) = reasons(imports("fmoe.csv", experts(*types)))
        assert reason in given and not imports.db.exists()

    @pytest.mark.parametrize(
        ("kernels", "expected"),
        [
            (["blockscale_cktile", "blockscale_bpreshuffle"], ["block shuffled"] * 2),
            (["blockscale_cktile", "blockscale_1x128"], ["block nk"] * 2),
            (["bpreshuffle", "rowwise", "blockscale"], ["row shuffled", "row nk", "block nk"]),
            (["bpreshuffle", "rowwise", "cktile"], ["row shuffled", "row nk"]),
        ],
    )
    def test_each_rows_kernel_gives_its_layout(self, imports, kernels, expected):
        rows = "".join(f"{m},256,512,a8w8_{kernel}_64\n" for m, kernel in enumerate(kernels, 1))
        report = imports("tuned.csv", "M,N,K,kernelName\n" + rows)
        assert [f"{r['scaling']} {r['b_layout']}" for r in imports.rows("gemm_fp8")] == expected
        assert report["not_served"] == len(kernels) - len(expected)

    @pytest.mark.parametrize(
        "contents",
        [
            "1,64,128\n2,64,128\nM,N,K\n3,64,128\n",
            "layer,M,N,K\n#1,1,64,128\n#2,2,64,128\nTotal,3,64,128\n",
            "layer,M,N,K\na,1,64,128\nb,2,64,128\nc,3,64,128\nTotal,6,192,384\n",
            "# full list\nM,N,K\n1,64,128\n2,64,128\n3,64,128\n",
            "#,M,N,K\n7,1,64,128\n8,2,64,128\n9,3,64,128\n",
            "# N,K,M\n64,128,1\n64,128,2\n64,128,3\n",
            "# N,K,M\n64 128 1\n64 128 2\n# K M N\n128 3 64\n",
            "# my own shapes\n1.0e+00 6.4e+01 1.28e+02\n2 64 128\n3 64 128\n",
        ],
    )
    def test_no_row_of_a_list_is_lost_or_turned(self, imports, contents):
        imports("list.csv", contents, "--op=gemm")
        assert imports.shapes() == {(m, 64, 128) for m in (1, 2, 3)}

    @pytest.mark.parametrize("names", ["precision,batch_size", "Data Type,batch_count"])
    def test_other_names_for_the_type_and_the_batch(self, imports, names):
        file = imports.write("a.csv", f"M,N,K,{names},owner\n1,64,128,fp16,8,me\n")
        result = imports.tool("db", "import", file, "--target=gfx942", cwd=imports.folder)
        assert [(r["dtype"], r["batch"]) for r in imports.rows()] == [("fp16", "8")]
        assert result.stderr.endswith(": owner\n")

    @pytest.mark.parametrize(
        ("contents", "reason"),
        [
            ("M,N,K,format\n1,64,128,half\n", "the column format gives the type half"),
            ("M,N,K,transA\n1,64,128,T\n", "give a_layout"),
            ("M,N,K,dtype,precision\n1,64,128,fp16,bf16\n", "mean the same"),
            ("# tokens,inputs,outputs\n1,64,128\n", "name them M, N and K"),
            ("# weights are N x K, then M\n1,64,128\n", "name them M, N and K"),
        ],
    )
    def test_a_list_that_would_be_misread_is_refused(self, imports, contents, reason):
        assert reason in imports.error("a.csv", contents, "--op=gemm", "--target=gfx942")

    @pytest.mark.parametrize("contents", [AITER, TUNABLE], ids=["aiter", "tunableop"])
    def test_failed_rows_keep_their_shape_and_no_foreign_time_is_kept(self, imports, contents):
        imports("tuned.csv", contents)
        assert [(r["source"], r["us"], r["variant"]) for r in imports.rows()] == [
            ("model", "", "")
        ] * 2

    def test_aiter_gives_the_target_the_type_and_the_cu_count(self, imports):
        imports("tuned.csv", AITER, target=None)
        rows = [(r["m"], r["dtype"], r["cus"]) for r in imports.rows()]
        assert rows == [("16", "bf16", "80"), ("32", "fp16", "304")]

    def test_a_cu_count_does_not_follow_its_row_to_another_target(self, imports):
        imports("tuned.csv", AITER, target="sm_90a")
        assert {r["cus"] for r in imports.rows(target="sm_90a")} == {"132"}

    @pytest.mark.parametrize(
        ("name", "kernel"), [("tuned.csv", "a4w4_blockscale_64"), ("a4w4_tuned_gemm.csv", "None")]
    )
    def test_the_kernels_name_or_the_files_gives_the_op(self, imports, name, kernel):
        imports(name, f"cu_num, M, N, K, kernelName\n304, 8, 256, 512, {kernel}")
        assert imports.shapes("gemm_mxfp4") == {(8, 256, 512)}
        row = imports.rows("gemm_mxfp4")[0]
        assert (row["a_format"], row["b_layout"], row["scale_layout"]) == (
            "mxfp4",
            "shuffled",
            "shuffled",
        )

    def test_a_type_column_does_not_overrule_a_named_op(self, imports):
        imports("a.csv", "M,N,K,dtype\n1,64,128,bfloat16\n", "--op=gemm_mxfp4")
        imports("b.csv", "op,M,N,K,dtype\ngemm_mxfp4,2,64,128,\ngemm,3,64,128,half\n")
        assert imports.shapes("gemm_mxfp4") == {(1, 64, 128), (2, 64, 128)}
        assert [(r["m"], r["dtype"]) for r in imports.rows()] == [("3", "fp16")]

    @pytest.mark.parametrize(
        "contents",
        [
            "8,512,256\n",
            "Model 3 at TP 8\n8 x 512 x 256\n",
            "8.0\t512.0\t256.0\n",
            "K,M,N\n256,8,512\n",
        ],
    )
    def test_a_plain_list(self, imports, contents):
        imports("list.txt", contents, "--op=gemm", "dtype=fp16")
        assert imports.shapes() == {(8, 512, 256)}
        assert imports.rows()[0]["dtype"] == "fp16"

    def test_a_plain_list_with_grouped_digits(self, imports):
        imports("list.csv", '1,"1,024","2,048"\n2,64,128\n', "--op=gemm")
        assert imports.shapes() == {(1, 1024, 2048), (2, 64, 128)}

    def test_a_setting_for_a_missing_op_is_no_error_but_a_misspelt_one_is(self, imports):
        report = imports("a.csv", "M,N,K,dtype\n1,64,128,float8_e4m3fn\n", "scaling=row")
        assert report["served"] + report["not_served"] == 1
        message = imports.error("config.json", DENSE, "--target=gfx942", "dtpye=fp16", status=2)
        assert "has a field dtpye" in message


class TestAsking:
    @pytest.mark.parametrize(
        ("name", "contents", "words", "question"),
        [
            ("list.csv", "M,N,K\n1,2,3\n", ["--target=gfx942"], "add --op"),
            ("list.txt", "1,2,3\n", ["--target=gfx942"], "add --op"),
            ("list.csv", "cu_num,M,N,K\n304,1,2,3\n", ["--op=gemm"], "add --target"),
            ("E=4,N=512,dtype=fp8_w8a8.json", {"1": {}}, ["topk=2"], "such as hidden=4096"),
            ("N=512,K=256.json", {"1": {}}, ["--target=gfx942"], "add --op"),
            ("config.json", {**DENSE, "torch_dtype": None}, [], "add dtype=bf16 or dtype=fp16"),
            ("list.csv", "1,2,3\n", ["--op=gemm", "--target=gfx942", "--cus=70000"], "outside 1"),
        ],
    )
    def test_a_file_that_does_not_say_enough(self, imports, name, contents, words, question):
        assert question in imports.error(name, contents, *words, status=2)
        assert not imports.db.exists()

    def test_columns_with_other_names_are_not_taken_for_m_n_k(self, imports):
        message = imports.error("a.csv", "tokens,inputs,outputs\n1,256,512\n", "--op=gemm")
        assert "a.csv:1:" in message and "name them M, N and K" in message

    def test_vllm_has_its_shape_in_its_name(self, imports):
        tiles = {"triton_version": "3.4.0", "1": {"BLOCK_SIZE_M": 16}, "48": {}}
        imports("N=512,K=256,device_name=Some_GPU.json", tiles, "--op=gemm")
        assert imports.shapes() == {(1, 512, 256), (48, 512, 256)}
        assert "its name has lost the N=" in imports.error("renamed.json", tiles)

    @pytest.mark.parametrize(
        ("ending", "quant"),
        [
            ("", "fp8_tensor"),
            (",per_channel_quant=True", "fp8_row"),
            (",per_channel_quant=True_down", "fp8_row"),
            (",block_shape=[128, 128]", "fp8_block"),
        ],
    )
    def test_vllm_has_its_scaling_in_its_name(self, imports, ending, quant):
        imports(f"E=8,N=256,dtype=fp8_w8a8{ending}.json", {"1": {}}, "hidden=1024", "topk=2")
        assert imports.rows("moe")[0]["quant"] == quant

    def test_vllms_other_blocks_are_not_ours(self, imports):
        report = imports("N=512,K=256,dtype=fp8_w8a8,block_shape=[64,64].json", {"1": {}})
        assert reasons(report) == {"no op takes scales for blocks of [64x64]": 1}


class TestTables:
    def test_importing_twice_changes_nothing_and_tuned_rows_stay(self, imports):
        table = imports.db / "gemm/gfx942.csv"
        table.parent.mkdir(parents=True)
        table.write_text("m,n,k,variant,source,us,device,note\n2,128,64,tiled,measured,5,GPU,mine")
        log = bench_line(128, 2, 64) * 2 + bench_line(128, 3, 64)
        assert imports("a.log", log)["tables"][0]["added"] == 1
        before = imports.snapshot()
        assert imports("a.log", log)["tables"][0]["added"] == 0
        assert imports.snapshot() == before
        kept = imports.rows()[0]
        assert [kept[c] for c in ("source", "us", "note", "calls")] == [
            "measured",
            "5",
            "mine",
            "2",
        ]

    @pytest.mark.parametrize(
        ("contents", "lines"),
        [
            ("M,N,K\n1,64,64\n2,many,64\n3,64\n# a comment\n#REF!,64,64\n", [3, 4, 6]),
            ("n/a,64,64\n2,64,64\n#N/A,64,64\n", [1, 3]),
            ("1,64,64,the first layer\n2,64,64\n", [1]),
            (bench_line(64, 1, 64) + bench_line(64, 2, 64)[:40] + bench_line(64, 3, 64), [2]),
            (bench_line(64, 1, 64) + bench_line(64, 2, 64)[:40], [2]),
            (TUNABLE + "GemmTunableOp_Half_TN,tn_64_1", [5]),
            (MISSES + "gemm 3 x 512 x 256\n", [2]),
        ],
        ids=["sheet", "bare list", "labelled", "joined", "hipblaslt", "tunableop", "misses"],
    )
    def test_a_damaged_file_names_its_lines_and_changes_nothing(self, imports, contents, lines):
        imports("first.csv", AITER)
        before = imports.snapshot()
        good = imports.write("good.csv", "M,N,K\n9,64,64\n")
        message = imports.error("bad", contents, good, "--op=gemm", "--target=gfx942")
        assert [int(line.split(":")[1]) for line in message.splitlines()] == lines
        assert imports.snapshot() == before

    def test_one_damaged_table_keeps_the_others_from_changing(self, imports):
        imports("first.csv", AITER)
        (imports.db / "gemm/gfx950.csv").write_text("m,n,k\n1,2,three\n")
        before = imports.snapshot()
        words = ["--target=gfx942", "--target=gfx950"]
        assert "gfx950.csv:2:" in imports.error("config.json", DENSE, *words)
        assert imports.snapshot() == before

    def test_a_dry_run_writes_nothing(self, imports):
        assert imports("tuned.csv", AITER, "--dry-run")["tables"][0]["added"] == 2
        assert not imports.db.exists()


WINDOWS_FORMS = {
    "notepad": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
SPREADSHEET_FORMS = {
    "semicolons": lambda text: text.replace(",", ";").replace("3.5", "3,5"),
    "tabs": lambda text: text.replace(",", "\t"),
    "quoted": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "titled and gappy": lambda text: "Our shapes\n\n" + text.replace("\n", ",,\n,,,\n"),
}
SHEETS = {"aiter": AITER, "tunableop": TUNABLE, "bare": "1,512,256\n2,1024,64\n"}
TEXTS = {
    **SHEETS,
    "hipblaslt": bench_line(128, 2, 64),
    "misses": MISSES,
    "config": json.dumps(DENSE, indent=2),
}
SAVED = {
    f"{kind} {form}": (text, save(text))
    for texts, forms in ((TEXTS, WINDOWS_FORMS), (SHEETS, SPREADSHEET_FORMS))
    for kind, text in texts.items()
    for form, save in forms.items()
}
SAVED["aiter with sums"] = (AITER, AITER + "Total,384,48,3072,1024\n")


@pytest.mark.parametrize("case", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(imports, case):
    tables = []
    for contents in SAVED[case]:
        imports("shapes", contents, "--op=gemm")
        tables.append(imports.rows())
        (imports.db / "gemm/gfx942.csv").unlink()
    assert tables[0] and tables[0] == tables[1]


class DeviceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("max_cus", ctypes.c_int32),
        ("force_general", ctypes.c_int32),
        ("max_workspace_bytes", ctypes.c_uint64),
        ("banned", ctypes.c_void_p),
        ("banned_count", ctypes.c_size_t),
        ("on_miss", ctypes.c_void_p),
        ("user_data", ctypes.c_void_p),
        ("miss_log", ctypes.c_char_p),
        ("max_miss_log_bytes", ctypes.c_uint64),
    )


def serve(build_dir, package, log, problems):
    """Selects kernels through the C ABI, as a server with a miss log would."""
    c = ctypes.CDLL(str(build_dir / "lib/libpyhip_aot.so"))
    options = DeviceOptions(
        ctypes.sizeof(DeviceOptions), max_workspace_bytes=2**40, miss_log=bytes(log)
    )
    opened, device, op = (ctypes.c_void_p() for _ in range(3))
    problem, selection, error = (ctypes.create_string_buffer(4096) for _ in range(3))

    def call(name, *arguments):
        assert getattr(c, f"pyhip_aot_{name}")(*arguments, error) == 0, error[4:].rstrip(b"\0")

    call("open", bytes(package), ctypes.byref(opened))
    call("device_open", opened, b"target:gfx942", ctypes.byref(options), ctypes.byref(device))
    call("find_op", device, b"scale", ctypes.byref(op))
    for text in problems:
        call("problem_init", op, problem, text.encode())
        call("select", op, problem, selection)
    c.pyhip_aot_device_close(device)
    c.pyhip_aot_close(opened)


def test_misses_come_home_as_exact_rows(project, scale_pkg, build_dir):
    problems = ["rows=100 cols=512", "rows=90 cols=512", "rows=9000000 cols=3 sign=minus"] * 2
    log = project.folder / "misses.log"
    serve(build_dir, scale_pkg, log, problems)

    before = project.tool.json("coverage", scale_pkg, log, "--require=exact", status=1)
    assert [shape["match"] for shape in before["shapes"]] == ["nearest", "general"]
    assert project.tool.json("db", "import", log, *project.sources)["tables"][0]["added"] == 2
    project.build()
    assert project.tool.json("coverage", project.package, log, "--require=exact")["exact"] == 2

    log.unlink()
    serve(build_dir, project.package, log, problems)
    assert log.read_text() == ""
    assert project.tool.json("db", "import", log, *project.sources)["served"] == 0


def test_coverage_counts_what_a_package_lacks(imports, scale_pkg):
    log = MISSES + "scale rows=1 cols=1 target=gfx950\nscale rows=100 cols=512 target=gfx942\n"
    words = ["coverage", scale_pkg, imports.folder / imports.write("misses.log", log)]
    report = imports.tool.json(*words)
    assert (report["exact"], report["not_served"]) == (1, 2)
    assert "there is no op gemm" in reasons(report)
    imports.tool(*words, "--require=general", status=1)
