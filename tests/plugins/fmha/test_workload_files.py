import json

from tiletune.formats.workloads import parse_workload, read_workload


def listed(reading):
    return [(*demand.problem.values(), demand.count) for demand in reading.workload]


def test_tables_under_the_usual_names(catalog):
    text = (
        "B,Q heads,KV heads,seq_len,kv_len,head_dim,is_causal,dtype\n2,8,2,16,32,64,TRUE,BF16\n1,8,3,16,16,64,0,fp16\n"
    )
    reading = parse_workload(text, "fmha", catalog)
    assert listed(reading) == [(2, 8, 2, 16, 32, 64, 64, "bf16", "top_left", 1)]
    assert str(reading.skipped[0]) == "line 3: nhead_q (8) must be a multiple of nhead_k (3)."
    assert "causal is read as top_left" in reading.notes[0]
    masked = parse_workload("heads,seqlen,mask,dropout\n4,64,Bottom-Right,0.1\n", "fmha", catalog)
    assert listed(masked) == [(1, 4, 4, 64, 64, 128, 128, "fp16", "bottom_right", 1)]
    assert masked.simplified[0].reason == "Runs without dropout."


def test_a_model_gives_a_decoding_step_and_a_prompt(catalog):
    config = {"hidden_size": 1024, "num_attention_heads": 16, "num_key_value_heads": 4, "num_hidden_layers": 3}
    text = json.dumps(config | {"head_dim": 128, "sliding_window": 600})
    reading = parse_workload(text, "fmha", catalog, tokens=[1, 512], tensor_parallel=2, context=1000)
    assert listed(reading) == [
        (1, 8, 2, 1, 1000, 128, 128, "bf16", "none", 3),
        (1, 8, 2, 512, 512, 128, 128, "bf16", "top_left", 3),
    ]
    assert list(map(str, reading.simplified)) == ["attention at 1 tokens: Runs without the sliding window."]


def test_aiters_real_table(shared, catalog):
    reading = read_workload(shared / "workloads" / "aiter_mha_fwd_shapes.csv", "fmha", catalog)
    assert listed(reading)[0] == (1, 32, 8, 1024, 1024, 128, 128, "fp16", "none", 1)
    assert not reading.skipped
