# Sourced by .ci/run. Puts llama.cpp and a small chat model in .tools/ for tests/planner/test_planner_llama.py,
# which starts the server itself.

export QPLAN_TEST_LLAMA_SERVER="$PWD/.tools/llama/bin/llama-server"
export QPLAN_TEST_LLAMA_MODEL="$PWD/.tools/smollm2-135m-instruct.gguf"

mkdir -p .tools
if [ ! -x "$QPLAN_TEST_LLAMA_SERVER" ]; then
  micromamba create --quiet --yes --prefix "$PWD/.tools/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$QPLAN_TEST_LLAMA_MODEL" ]; then
  # The converter's libraries stay out of the environment that is under test.
  .venv/bin/python -m pip install --quiet --upgrade --target .tools/converter gguf huggingface_hub
  PYTHONPATH=.tools/converter HF_HOME="$PWD/.tools/huggingface" \
    .venv/bin/python .ci/make_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct "$QPLAN_TEST_LLAMA_MODEL"
fi
