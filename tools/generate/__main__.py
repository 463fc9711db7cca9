from tools.generate import generated_files

for path, text in generated_files().items():
    path.write_text(text)
