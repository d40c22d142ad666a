"""TRL's trainers, a mixture of experts and LoRA over 4-bit weights, set up as their users do.

The oracles take each loss from the logits, without the library's fused passes, in float64.
"""

import copy

import numpy as np
import peft
import pytest
import torch
import trl
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import (
    AutoModelForCausalLM,
    BitsAndBytesConfig,
    LlamaConfig,
    MixtralConfig,
    PreTrainedTokenizerFast,
    Trainer,
    TrainingArguments,
    default_data_collator,
)

from landscape import measure, open_run
from landscape.integrations.transformers import track
from landscape.metrics import BetaSmoothness, Sharpness, Stability
from tests.integrations.checking import flat, trained
from tests.integrations.trainer_runs import sequences, untimed
from tests.probing.loops import assert_identical, seed_all

WORDS = ["<pad>", "<eos>", *"abcdefghi"]
SHAPE = {
    "vocab_size": len(WORDS),
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
    "bos_token_id": None,
    "eos_token_id": 1,
}
SHORT = {"use_cpu": True, "max_steps": 3, "logging_steps": 1, "disable_tqdm": True}
TEXTS = ["a b c d e", "f g", "h i a b", "c c d e f g h", "i h g", "b a"]


def saved(folder, config):
    """A pretrained model, as far as the libraries can tell."""
    seed_all()
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<eos>"
    )
    tokenizer.save_pretrained(folder)
    return str(folder)


def in_float64(folder, **options):
    options |= {"dtype": torch.float64, "attn_implementation": "sdpa"}
    return AutoModelForCausalLM.from_pretrained(folder, **options)


def log_probabilities(model, batch):
    logits = model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits
    return logits[:, :-1].log_softmax(-1).gather(-1, batch["input_ids"][:, 1:, None])[..., 0]


def mean_over_tokens(model, batch):
    return -log_probabilities(model, batch)[batch["labels"][:, 1:] != -100].mean()


def tracked_run(make_trainer, folder, tolerance):
    """Checks that training is untouched. Gives the result and the first batch."""
    batches = []

    def seen(probe):
        batches.extend(probe.batches)
        return {"loss": probe.loss, "norm": flat(probe.grad.values()).norm()}

    def outcome(metrics=None):
        seed_all()
        trainer = make_trainer()
        if metrics:
            track(trainer, metrics, 2, folder / "run.h5")
        trainer.train()
        history = [untimed(logs) for logs in trainer.state.log_history]
        return copy.deepcopy((trainer.model.state_dict(), history))

    curvature = {"sharpness": Sharpness(), "edge": Stability(), "beta": BetaSmoothness([1])}
    found = outcome({"seen": seen, **curvature})
    assert_identical(found, outcome())
    run, logs = open_run(folder / "run.h5"), found[1][:3]
    assert run.status == "finished" and not run.warnings
    np.testing.assert_allclose(run["train"]["loss"], [each["loss"] for each in logs], rtol=1e-6)
    norms = [each["grad_norm"] for each in logs[::2]]
    np.testing.assert_allclose(run["seen"]["norm"], norms, rtol=tolerance)
    for values in (run["sharpness"]["largest"], run["edge"]["ratio"], run["beta"]["beta"]):
        assert len(values) == 2 and np.isfinite(values).all()
    return run, batches[0]


def assert_first_row_is_that_of(run, model, loss_fn):
    """Against the dense Hessian."""
    weights = trained(model)
    with sdpa_kernel(SDPBackend.MATH):
        loss = loss_fn(model)
    parts = torch.autograd.grad(loss, weights, create_graph=True, materialize_grads=True)
    grad = torch.cat([part.flatten() for part in parts])
    options = {"retain_graph": True, "materialize_grads": True}
    hessian = torch.stack([flat(torch.autograd.grad(g, weights, **options)) for g in grad])
    assert run["seen"]["loss"][0] == pytest.approx(loss.item(), rel=1e-5)
    assert run["seen"]["norm"][0] == pytest.approx(grad.norm().item(), rel=1e-4)
    largest = torch.linalg.eigvalsh(hessian)[-1].item()
    assert run["sharpness"]["largest"][0].item() == pytest.approx(largest, rel=1e-2)


def test_trls_sft_trainer_at_its_defaults(tmp_path):
    name = saved(tmp_path / "model", LlamaConfig(**SHAPE))

    def make():
        data = Dataset.from_dict({"text": TEXTS})
        return trl.SFTTrainer(name, trl.SFTConfig(tmp_path, **SHORT), train_dataset=data)

    run, batch = tracked_run(make, tmp_path, tolerance=0.05)  # it trains in bfloat16
    assert_first_row_is_that_of(run, in_float64(name), lambda m: mean_over_tokens(m, batch))


def test_trls_dpo_trainer_at_its_defaults(tmp_path):
    name = saved(tmp_path / "model", LlamaConfig(**SHAPE))

    def make():
        answers = [f" {text}" for text in TEXTS]
        pairs = {"prompt": TEXTS[::-1], "chosen": answers, "rejected": answers[1:] + answers[:1]}
        data = Dataset.from_dict(pairs)
        return trl.DPOTrainer(name, args=trl.DPOConfig(tmp_path, **SHORT), train_dataset=data)

    def preference_loss(model):
        of_answers = (log_probabilities(model, batch) * batch["completion_mask"][:, 1:]).sum(1)
        chosen, rejected = (of_answers - of_answers.detach()).chunk(2)  # it is its own reference
        return -functional.logsigmoid(0.1 * (chosen - rejected)).mean()

    run, batch = tracked_run(make, tmp_path, tolerance=0.05)
    assert_first_row_is_that_of(run, in_float64(name), preference_loss)


def test_a_mixture_of_experts_at_a_fine_tuning_rate(tmp_path):
    name = saved(tmp_path / "model", MixtralConfig(**SHAPE, num_local_experts=3))

    def make():
        arguments = TrainingArguments(tmp_path, learning_rate=2e-5, **SHORT)
        model = AutoModelForCausalLM.from_pretrained(name)
        return Trainer(model, arguments, train_dataset=sequences())

    run, batch = tracked_run(make, tmp_path, tolerance=1e-4)
    plain = in_float64(name, experts_implementation="eager")
    assert_first_row_is_that_of(run, plain, lambda model: mean_over_tokens(model, batch))


def quantised(folder, **options):
    wide = {"hidden_size": 64, "intermediate_size": 64, "initializer_range": 0.1}  # of one block
    name = saved(folder / "model", LlamaConfig(**SHAPE | wide))
    config = BitsAndBytesConfig(**options)
    return AutoModelForCausalLM.from_pretrained(name, quantization_config=config, device_map="cpu")


def with_lora(model):
    seed_all()
    return peft.get_peft_model(model, peft.LoraConfig(r=1, task_type="CAUSAL_LM"))


def test_lora_over_four_bit_weights(tmp_path):
    options = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}

    def make():
        model = quantised(tmp_path, **options, bnb_4bit_compute_dtype=torch.bfloat16)
        model = with_lora(peft.prepare_model_for_kbit_training(model))
        arguments = TrainingArguments(tmp_path, learning_rate=2e-4, **SHORT)
        return Trainer(model, arguments, train_dataset=sequences())

    run, batch = tracked_run(make, tmp_path, tolerance=0.05)
    plain = with_lora(quantised(tmp_path, **options).dequantize()).double()
    peft.set_peft_model_state_dict(plain, peft.get_peft_model_state_dict(make().model))
    assert_first_row_is_that_of(run, plain, lambda model: mean_over_tokens(model, batch))


def test_eight_bit_weights_keep_the_scales_that_their_first_pass_moves(tmp_path):
    model, untouched = (with_lora(quantised(tmp_path, load_in_8bit=True)) for _ in range(2))
    batch = default_data_collator(sequences(4))
    result = measure(model, mean_over_tokens, [batch], {"again": lambda probe: probe.loss_at({})})
    expected = mean_over_tokens(untouched, batch).item()
    assert result["again"]["value"] == mean_over_tokens(model, batch).item() == expected
