# Each package is pinned. Left out are those for its benchmark runners and for other providers.
"${PYTHON:-python3}" -m venv "$INSTALL_DIR"
"$INSTALL_DIR/bin/pip" install --quiet --no-deps --no-cache-dir mini-swe-agent==2.4.6 \
  aiohappyeyeballs==2.7.1 aiohttp==3.14.5 aiosignal==1.4.0 annotated-doc==0.0.7 \
  annotated-types==0.8.0 anyio==4.16.0 attrs==26.1.0 cachetools==7.3.6 certifi==2026.10.19.post1 \
  charset-normalizer==3.5.3 click==8.5.1 fastuuid==0.14.0 filelock==4.7.0 frozenlist==1.8.0 \
  h11==0.16.0 h2==4.4.1 hpack==4.2.0 httpcore2==2.18.2 httpcore==1.0.9 httpx2==2.18.2 \
  httpx==0.29.0 hyperframe==6.2.1 idna==3.22 importlib-metadata==8.9.0 jinja2==3.1.6 \
  jiter==0.21.0 jsonschema-specifications==2025.9.1 jsonschema==4.26.0 litellm==1.114.2 \
  markdown-it-py==4.4.0 markupsafe==3.0.4 mdurl==0.1.2 multidict==7.3.0 openai==3.76.1 \
  packaging==26.4 platformdirs==4.16.0 prompt-toolkit==3.0.53 propcache==0.5.4 \
  pydantic-core==2.50.5 pydantic-settings==2.16.4 pydantic==2.14.4 pygments==2.21.1 \
  python-dotenv==1.2.4 pyyaml==6.0.5 referencing==0.37.0 regex==2026.12.23 requests==2.34.2 \
  rich==15.0.0 rpds-py==2026.9.1 shellingham==1.5.4 sniffio==1.3.1 tenacity==9.2.1 \
  tiktoken==0.14.0 tokenizers==0.23.3 tqdm==4.70.2 truststore==0.10.5 typer==0.29.5 \
  typing-extensions==4.16.0 typing-inspection==0.4.5 urllib3==2.8.1 wcwidth==0.9.6 yarl==1.25.1 \
  zipp==4.1.2
LITELLM_LOCAL_MODEL_COST_MAP=True "$INSTALL_DIR/bin/python" -c 'import minisweagent.models.litellm_model'
