import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from math import erf

import numpy as np
import pytest
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from askonce.encoders import files, install
from askonce.encoders.managed import load_encoder
from askonce.errors import SettingError

TEXTS = ["How do I reset my password?", "我的运费险怎么理赔？", "Convert 10 USD to EUR", "hi"]


@pytest.fixture(scope="module")
def encoder():
    encoder = load_encoder()
    assert encoder.wait()
    return encoder


@pytest.fixture(scope="module")
def published():
    return install.download()


def python(script, *arguments, **env):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=150
    )
    assert done.returncode == 0, done.stderr
    return done


def plain_bert(weights, tokens):
    """The published model in NumPy, with nothing fused or rounded."""

    def dense(x, name):
        return x @ weights.get_tensor(f"{name}.weight").T + weights.get_tensor(f"{name}.bias")

    def norm(x, name):
        scale, bias = (weights.get_tensor(f"{name}.LayerNorm.{p}") for p in ("weight", "bias"))
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * scale + bias

    words = weights.get_slice("embeddings.word_embeddings.weight")
    x = np.concatenate([words[token : token + 1] for token in tokens])
    x += weights.get_tensor("embeddings.position_embeddings.weight")[: len(tokens)]
    x = norm(x + weights.get_tensor("embeddings.token_type_embeddings.weight")[0], "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        query, key, value = (
            dense(x, f"{layer}.attention.self.{role}").reshape(-1, 12, 32).swapaxes(0, 1)
            for role in ("query", "key", "value")
        )
        attention = np.exp(query @ key.swapaxes(1, 2) / 32**0.5, dtype=np.float64)
        mixed = (attention / attention.sum(2, keepdims=True) @ value).swapaxes(0, 1)
        x += dense(mixed.reshape(x.shape), f"{layer}.attention.output.dense")
        x = norm(x, f"{layer}.attention.output")
        wide = dense(x, f"{layer}.intermediate.dense")
        wide *= (1 + np.vectorize(erf)(wide / 2**0.5)) / 2
        x = norm(x + dense(wide, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def test_int8_stays_close_to_the_published_model(encoder, published):
    pieces = SentencePieceProcessor(model_file=str(files.converted_folder(None) / files.PIECES))
    assert pieces.encode("Hello world!") == [35378, 8999, 38]
    with safe_open(published / "model.safetensors", "np") as weights:
        for text, vector in zip(TEXTS, encoder.encode(TEXTS), strict=True):
            assert vector @ plain_bert(weights, [0, *pieces.encode(text), 2]) > 0.985


@pytest.mark.parametrize(
    ("text", "near", "far"),
    [
        ("how do i get a refund", "can i have a refund", "how do i get a passport"),
        ("如何退款", "退款的流程", "如何注册"),
    ],
)
def test_both_vectors_follow_meaning(encoder, text, near, far):
    for a, b, c in (encoder.encode([text, near, far]), map(encoder.fingerprint, (text, near, far))):
        assert a @ b > a @ c + 0.1


@pytest.mark.parametrize("text", ["", " ", "\0", "\ud800", "😀", "</s>", "long " * 50_000], ids=len)
def test_any_text_gives_unit_vectors(encoder, text):
    for vector in (encoder.fingerprint(text), encoder.encode([text])[0]):
        assert vector.dtype == np.float32
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_a_vector_does_not_depend_on_its_company(encoder):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: encoder.encode([text], patient=True)[0], TEXTS))
    assert np.array_equal(alone, encoder.encode(TEXTS, patient=True))


@pytest.mark.parametrize("filler", ["word ", "a.", "退", "ﷺ", " " * 100])
def test_what_fits_is_read_to_its_end(encoder, filler):
    size = next(size for size in range(1000) if not encoder.fits(filler * (size + 1) + " cat"))
    cat, dog = encoder.encode([filler * size + end for end in (" cat", " dog")], patient=True)
    assert not np.array_equal(cat, dog)


def test_caches_share_one_model(encoder):
    assert load_encoder().ready


def test_a_converted_folder_is_used_as_it_is(encoder):
    named = load_encoder(files.converted_folder(None))
    assert named.wait()
    assert named.identity == encoder.identity


def test_processes_that_start_together_convert_a_folder_offline(encoder, published, tmp_path):
    script = """if True:
        import sys
        from askonce.encoders.managed import load_encoder
        encoder = load_encoder(sys.argv[1])
        assert encoder.wait()
        print(encoder.identity, encoder.fingerprint("refund")[:9].round(3))
    """
    env = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with ThreadPoolExecutor() as pool:
        said = set(pool.map(lambda _: python(script, published, **env).stdout, range(2)))
    assert said == {f"{encoder.identity} {encoder.fingerprint('refund')[:9].round(3)}\n"}
    assert len(list(tmp_path.rglob(files.GRAPH))) == 1


def test_without_the_model_the_other_tiers_serve_and_the_log_says_why(tmp_path):
    script = """if True:
        from askonce import Cache
        with Cache() as cache:
            cache.put("Where is my order?", "On its way.")
            cache.flush()
            print(cache.get("where is my order").tier)
    """
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"], str(tmp_path))
    logged = "import logging; logging.basicConfig()\n" + script
    done = python(logged, HF_HUB_OFFLINE="1", **homes)
    assert done.stdout == "normalized\n"
    assert done.stderr.count("set HF_ENDPOINT") == 1


def test_a_folder_with_another_model_is_refused(tmp_path, monkeypatch, caplog):
    with pytest.raises(SettingError, match="not a model folder"):
        load_encoder(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in files.PUBLISHED:
        (tmp_path / name).write_text(json.dumps({"model_type": "mpnet", "model": {"type": "BPE"}}))
    with caplog.at_level(logging.WARNING):
        assert not load_encoder(tmp_path).wait()
    assert "load it with sentence-transformers" in caplog.text


def test_naming_an_encoder_loads_nothing():
    python("""if True:
        import sys
        from askonce.encoders.managed import load_encoder
        load_encoder()
        assert not {"onnxruntime", "sentencepiece", "huggingface_hub", "aiohttp"} & set(sys.modules)
    """)


@pytest.mark.parametrize("then", ["encoder.wait()", "time.sleep(0.05)"])
def test_a_fork_after_or_during_loading_can_encode(encoder, then):
    python(f"""if True:
        import os, signal, time
        from askonce.encoders.managed import load_encoder
        encoder = load_encoder()
        encoder.start()
        {then}
        if os.fork() == 0:
            signal.alarm(100)
            os._exit(encoder.encode(["hello"], patient=True).shape != (1, 384))
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_an_exit_during_loading_is_quiet(encoder, seconds):
    done = python(f"""if True:
        import time
        from askonce.encoders.managed import load_encoder
        load_encoder().start()
        time.sleep({seconds})
    """)
    assert done.stderr == ""


@pytest.mark.parametrize(
    "work",
    [
        "encoder.encode(['hello there'], patient=True)",
        "index.add([Point(b's', os.urandom(16), os.urandom(256), 1) for _ in range(3000)])",
    ],
    ids=["encoding", "indexing"],
)
def test_an_exit_during_background_work_does_not_abort(encoder, work):
    python(f"""if True:
        import os, threading, time
        from askonce.encoders.managed import load_encoder
        from askonce.indexes.local import LocalIndex, Point
        encoder, index, begun = load_encoder(), LocalIndex(), threading.Event()
        def work():
            while True:
                {work}
                begun.set()
        threading.Thread(target=work, daemon=True).start()
        begun.wait()
        time.sleep(0.1)
    """)
