"""Prints transformers' greedy answer, in f32:  real_model.py FOLDER PROMPT TOKENS"""

import sys

import torch
import transformers

folder, prompt, tokens = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
chat = [{"role": "user", "content": prompt}]
given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
ids = model.generate(**given, max_new_tokens=int(tokens), do_sample=False)[0]
print(tokenizer.decode(ids[given["input_ids"].shape[1] :], skip_special_tokens=True))
