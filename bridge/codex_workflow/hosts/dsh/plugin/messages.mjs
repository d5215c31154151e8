// Messages for an agent's inbox.

import { randomUUID } from 'node:crypto'

const message = (text, source) => ({ id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source })

export const notice = (text) =>
  message(text, { kind: 'codex-workflow', form: 'notice', summary: text.split('\n', 1)[0].slice(0, 120) })

export const fromUser = (text) => message(text, { kind: 'user' })
