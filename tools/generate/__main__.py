from tools import reference
from tools.generate import generated_files

for path, text in generated_files().items():
    path.write_text(text)
reference.PAGE.write_text(reference.page())  # last, as it reads the processors' files
