// Shows each Planner and Reviewer as a child conversation.
//
// dsh can stream only what a model says. So each child is a dsh subagent with a pretend model, `relay`, which
// repeats what the bridge reports and calls no tools. The model's id is `ROLE/WORKFLOW`. dsh stores that id with
// the child, so we still know whom a question is for after a restart.

import { randomUUID } from 'node:crypto'
import { PassThrough, addAbortSignal } from 'node:stream'
import { listItem, readable } from './markdown.mjs'

const PROVIDER = 'codex-workflow'
const TITLES = { planner: 'Codex Planner', reviewer: 'Codex Reviewer' }
const READ_ONLY = 'This conversation only shows what Codex did. Write to the main conversation instead.'
const ONLY_QUESTIONS = "This conversation takes only the user's written questions. Agents call codex_workflow_ask."

export const isOurChild = (agent) => agent.options?.provider === PROVIDER

export class Children {
  #ctx
  #ask
  #open = new Map() // by the bridge's child id
  #unclaimed = new Map() // by dsh's session id: the words for a child whose model dsh has not called yet
  #asking = new Set() // workflows whose next run answers a question, in a conversation that exists
  #asked = new Set() // dsh's ids of the children that the user has written to

  /** `ask({ sessionId, workflowId, role, question }, signal)` resolves to the answer. */
  constructor(ctx, ask) {
    this.#ctx = ctx
    this.#ask = ask
    const stream = (options) => this.#stream(options)
    const resolveModel = async (provider, id) => ({ provider, id, name: TITLES[id.split('/')[0]] ?? id })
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
    ctx.on('agent/pre-step', (step, next) => this.#withoutEchoes(step, next), { prepend: true })
  }

  /** Resolves once dsh knows the child. It stays running until `end`, and a headless dsh waits for that. */
  async start(parent, { childId, workflowId, role, text }) {
    if (this.#asking.delete(workflowId)) return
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
          agentOptions: { provider: PROVIDER, model: `${role}/${workflowId}` },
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

  /**
   * When the user asks a child a question, dsh also wakes the parent agent with the answer. This drops those messages,
   * because the answer is for the user and gives the agent nothing to do.
   */
  async #withoutEchoes({ messages, step }, next) {
    const isEcho = ({ source }) => source.kind === 'subagent-settled' && this.#asked.has(source.senderSessionId)
    if (!messages.some(isEcho)) return next()
    if (step === 1 && messages.every(isEcho)) return { kind: 'enter', messages: [] }
    const decision = await next()
    return { ...decision, messages: decision.messages?.filter((message) => !isEcho(message)) }
  }

  async #answer({ sessionId, model, messages, signal }) {
    const [role, workflowId] = model.split('/')
    const question = messages
      .slice(messages.findLastIndex((message) => message.role === 'assistant') + 1)
      .flatMap(({ source, content }) => (source?.kind === 'user' ? content : []))
      .map((block) => block.text ?? '')
      .join('\n')
    if (!question.trim()) return ONLY_QUESTIONS
    this.#asked.add(sessionId)
    if (!workflowId) return READ_ONLY // an earlier version made this child
    const parent = this.#ctx.agents.get(sessionId).session.header.parentSession
    this.#asking.add(workflowId)
    try {
      return readable(await this.#ask({ sessionId: parent, workflowId, role, question }, signal))
    } catch (error) {
      signal?.throwIfAborted()
      return readable(error.message)
    } finally {
      this.#asking.delete(workflowId)
    }
  }

  async *#stream(options) {
    const { sessionId, signal, purpose } = options
    const words = purpose ? undefined : this.#unclaimed.get(sessionId) // with a purpose, dsh wants a title
    if (words) this.#unclaimed.delete(sessionId)
    if (words && signal) addAbortSignal(signal, words.on('error', () => {})) // the loop below throws it
    let text = ''
    yield { type: 'block-start', index: 0, blockType: 'text' }
    for await (const more of words ?? [purpose ? 'Codex' : await this.#answer(options)]) {
      text += more
      yield { type: 'text-delta', index: 0, text: more }
    }
    yield { type: 'block-end', index: 0, block: { type: 'text', text } }
    yield { type: 'finish', reason: { kind: 'stop' } }
  }
}
