"""`opframe port`: from Paddle's declaration of an op to a registry entry and an op folder.

The flow: `paddle_files` finds the declarations, `signature` and `cpp_value` parse their text,
`entry` translates them, `installed` adds what Paddle itself knows, `skeleton` and `registry_text`
write the text of the files, and `plan` checks and saves it.
"""
