- id: irloom-check
  name: irloom check
  description: Report mistakes in TVMScript without running the files.
  entry: irloom check
  language: python
  files: \.(py|ipynb|tvmscript)$
