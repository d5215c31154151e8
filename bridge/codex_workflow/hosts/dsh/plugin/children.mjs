// Shows each Planner and Reviewer as a child conversation.
//
// dsh streams only what a model says. So each child is a subagent whose model is this relay, which says what
// the bridge reports and calls no tools.

import { randomUUID } from 'node:crypto'
import { PassThrough, addAbortSignal } from 'node:stream'

const PROVIDER = 'codex-workflow'
const TITLES = { planner: 'Codex Planner', reviewer: 'Codex Reviewer' }
const READ_ONLY = 'This conversation only shows what Codex did. Write to the main conversation instead.'

/** Activity is a line of plain text, and dsh renders Markdown. */
const listItem = (text) => `- ${text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&#|~$]/g, '\\$&')}\n`

/** A result is Markdown, but must keep its line breaks and its `__init__.py`, and fetch no image. */
function readable(text) {
  const imageless = /\][(:]/.test(text) ? text.replaceAll('![', '!\u200b[') : text
  const prose = (part) => part.replace(/\\.|[_$]/g, (s) => s.padStart(2, '\\')).replace(/(?<!\n)\n(?!\n)/g, '  \n')
  const parts = imageless.split(/(```[\s\S]*?```|`[^`\n]*`)/)
  return parts.map((part, at) => (at % 2 ? part : prose(part))).join('')
}

export class Children {
  #ctx
  #open = new Map() // by the bridge's child id
  #unclaimed = new Map() // by dsh's session id

  constructor(ctx) {
    this.#ctx = ctx
    const stream = (options) => this.#stream(options)
    const resolveModel = async (provider, id) => ({ provider, id, name: TITLES[id] ?? id })
    const relay = {
      providerInfo: (id) => ({ id, name: 'Codex' }),
      providerRetryPolicy() {},
      imageRequestPricing() {},
      listModels: async () => [],
      resolveModel,
      prepareCall: async (provider, id) => ({ model: await resolveModel(provider, id), stream }),
      stream,
    }
    ctx.inject(['llm'], (scope) => void scope.llm.registerAdapter([PROVIDER], relay))
  }

  /** Resolves once dsh knows the child. It stays running until `end`, and a headless dsh waits for that. */
  async start(parent, { childId, role, text }) {
    const words = new PassThrough({ objectMode: true })
    const id = randomUUID()
    this.#open.set(childId, { words, busy: false })
    this.#unclaimed.set(id, words)
    let child
    try {
      child = await this.#ctx.get('subagents').startActivation({
        provider: 'spawn',
        childId: id,
        label: TITLES[role],
        delivery: 'caller',
        signal: new AbortController().signal,
        request: {
          parent,
          prompt: [{ type: 'text', text }],
          agentOptions: { provider: PROVIDER, model: role },
        },
      })
    } finally {
      const forget = () => this.#unclaimed.delete(id)
      Promise.resolve(child?.result).then(forget, forget)
    }
  }

  activity({ childId, text }) {
    const child = this.#open.get(childId)
    if (!child) return
    child.busy = true
    child.words.write(listItem(text))
  }

  /** The result shows at once. The child stops running when `settled` resolves. */
  async end({ childId, text }, settled) {
    const child = this.#open.get(childId)
    if (!this.#open.delete(childId)) return
    child.words.write((child.busy ? '\n---\n\n' : '') + readable(text))
    await settled
    child.words.end()
  }

  endAll(text) {
    for (const childId of [...this.#open.keys()]) this.end({ childId, text })
  }

  async *#stream({ sessionId, signal, purpose }) {
    const words = purpose ? undefined : this.#unclaimed.get(sessionId) // with a purpose, dsh wants a title
    if (words) this.#unclaimed.delete(sessionId)
    if (words && signal) addAbortSignal(signal, words.on('error', () => {})) // the loop below throws it
    let text = ''
    yield { type: 'block-start', index: 0, blockType: 'text' }
    for await (const more of words ?? [purpose ? 'Codex' : READ_ONLY]) {
      text += more
      yield { type: 'text-delta', index: 0, text: more }
    }
    yield { type: 'block-end', index: 0, block: { type: 'text', text } }
    yield { type: 'finish', reason: { kind: 'stop' } }
  }
}
