# A stand-in for your agent. The question is in "$1", and what this prints is the answer.
# A model, a URL or a Python function can be an agent too: see `proctor run --help`.
case "$1" in
  *[Ww]hen*) echo "We are open Monday to Friday, from 9 am to 5 pm." ;;
  *) echo "Sorry, I do not know." ;;
esac
