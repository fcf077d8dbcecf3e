"""What an operator can read and do, one topic in each file. The API and the pages share them."""
