"""Fine-tune distilgpt2 in the Transformers Trainer, and see how near AdamW is to its edge.

Needs the extra `transformers`, a 350 MB download, and several GB of memory. Writes trainer.h5.
"""

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

from landscape import open_run
from landscape.integrations.transformers import track
from landscape.metrics import Stability

NAME = "distilbert/distilgpt2"
TEXTS = [
    "The loss falls quickly at first.",
    "A sharp minimum is easy to leave.",
    "Each layer sees what the last one made.",
    "Small steps are safe, but slow.",
]

tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME)
model.requires_grad_(False).transformer.h[-2:].requires_grad_()  # two blocks, to suit a CPU

arguments = TrainingArguments(
    "trainer_output",
    max_steps=6,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    learning_rate=5e-5,
    lr_scheduler_type="constant",
    save_strategy="no",
)
trainer = Trainer(
    model,
    arguments,
    data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
    train_dataset=[tokenizer(text) for text in TEXTS],
)
track(trainer, {"stability": Stability()}, every=5, path="trainer.h5")
trainer.train()

rows = open_run("trainer.h5")["stability"]
for step, ratio in zip(rows["step"], rows["ratio"], strict=True):
    print(f"step {step}: the preconditioned sharpness is {ratio:.3g} times AdamW's threshold")
