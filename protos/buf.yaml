version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Google's AIPs have Get and Create return the resource itself.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
