"""A folder that `save_pretrained` wrote is a checkpoint like any other."""

import pytest
import torch

from landscape import measure
from landscape.metrics import Interpolation

transformers = pytest.importorskip("transformers")
SIZES = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
TOKENS = torch.arange(12).view(2, 6)


def loss_fn(model, batch):
    return model(input_ids=batch, labels=batch).loss


def made(kind, seed):
    torch.manual_seed(seed)
    if kind == "experts":
        config = transformers.MixtralConfig(
            **SIZES, intermediate_size=8, num_key_value_heads=2, num_local_experts=3
        )
        return transformers.MixtralForCausalLM(config).eval()
    if kind == "tied":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(**SIZES)).eval()
    peft, base = pytest.importorskip("peft"), made("tied", 0)
    torch.manual_seed(seed)
    config = peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=True, modules_to_save=["ln_f"])
    return peft.get_peft_model(base, config).eval()


@pytest.mark.parametrize(
    ("kind", "shard"), [("tied", "1GB"), ("tied", "1KB"), ("experts", "1KB"), ("adapter", "1GB")]
)
def test_the_line_ends_at_the_saved_models_loss(kind, shard, tmp_path):
    model, other = made(kind, 1), made(kind, 2)
    other.save_pretrained(tmp_path, max_shard_size=shard)
    assert any(tmp_path.glob("*.index.json")) == (shard == "1KB")
    state = torch.get_rng_state()
    line = measure(model, loss_fn, [TOKENS], {"line": Interpolation(tmp_path, points=3)})["line"]
    assert line["loss"][-1] == pytest.approx(loss_fn(other, TOKENS).item(), rel=1e-6)
    assert line["loss"][-1] != line["loss"][0] and torch.equal(state, torch.get_rng_state())
