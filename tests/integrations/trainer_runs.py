"""A small run of the Transformers Trainer, on sequences of very unequal lengths."""

import copy

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

from tests.integrations.checking import Steps
from tests.probing.loops import seed_all
from tests.probing.naive import random_state

LENGTH = 8


def sequences(count=14):
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(11, (count, LENGTH), generator=generator)
    masks = torch.arange(LENGTH) < torch.randint(2, LENGTH + 1, (count, 1), generator=generator)
    return [
        {"input_ids": ids, "attention_mask": mask.long(), "labels": ids.masked_fill(~mask, -100)}
        for ids, mask in zip(tokens, masks, strict=True)
    ]


def gpt(dropout=0.1):
    dropouts = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], dropout)
    shape = {"vocab_size": 11, "n_positions": LENGTH, "n_embd": 8, "n_layer": 1, "n_head": 2}
    tokens = {"bos_token_id": 0, "eos_token_id": 0}
    return GPT2LMHeadModel(GPT2Config(**shape, **dropouts, **tokens, initializer_range=0.3))


class Witness(TrainerCallback):
    def __init__(self):
        self.steps, self.logs = Steps(), []

    def on_optimizer_step(self, args, state, control, model, **_):
        self.steps.after_update(model)

    def on_log(self, args, state, control, logs, **_):
        self.logs.append(untimed(logs))


def untimed(logs):
    return {k: v for k, v in logs.items() if not k.endswith(("runtime", "per_second"))}


def make_trainer(folder, make=gpt, kind=Trainer, extras=None, **options):
    """An epoch has seven batches. The trainer has a `witness`."""
    seed_all()
    usual = {
        "use_cpu": True,
        "per_device_train_batch_size": 2,
        "gradient_accumulation_steps": 3,
        "num_train_epochs": 1,
        "learning_rate": 0.01,
        "max_grad_norm": 0.1,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    arguments = TrainingArguments(str(folder), **usual | options)
    witness, data = Witness(), {"train_dataset": sequences(), "eval_dataset": sequences(2)}
    trainer = kind(make(), arguments, callbacks=[witness], **data | (extras or {}))
    clip = trainer.accelerator.clip_grad_norm_

    def note_and_clip(*args):
        if len(witness.steps) == trainer.state.global_step:
            witness.steps.before_update(trainer.model, trainer.optimizer)
        return clip(*args)

    trainer.accelerator.clip_grad_norm_, trainer.witness = note_and_clip, witness
    return trainer


def outcome(trainer):
    """All that tracking must leave alone. Call it straight after training."""
    return copy.deepcopy(
        {
            "weights": trainer.model.state_dict(),
            "optimizer": trainer.optimizer.state_dict(),
            "history": [untimed(logs) for logs in trainer.state.log_history],
            "logs": trainer.witness.logs,
            "statistics": getattr(trainer, "statistics", None),
            "attributes": sorted(vars(trainer).keys() - {"train"}),
            "random": random_state(),
        }
    )
