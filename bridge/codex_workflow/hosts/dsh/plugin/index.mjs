// codex-workflow for DeepSeek Harness. It only relays: every decision and every prompt is the bridge's.
//
// A broken bridge must not block a session, so whatever dsh waits for has a deadline and cannot throw.

import { setTimeout as sleep } from 'node:timers/promises'
import { Bridge } from './bridge.mjs'
import { Children, isOurChild } from './children.mjs'
import { registerCommands } from './commands.mjs'
import { callTool } from './consent.mjs'
import { notice } from './messages.mjs'

export const name = 'codex-workflow'
export const inject = ['tools', 'agents', 'systemPrompt']

const PATIENCE_MS = 20_000
const WAIT_SECONDS = 604_800 // the bridge's longest; dsh puts no limit on a tool call
const SUBMIT = 'codex_workflow_submit'

export async function apply(ctx, config) {
  await new Relay(ctx, config).open()
}

class Relay {
  #ctx
  #bridge
  #children
  #sessions = new Map() // top-level sessions, by id
  #subagents = new Map() // by id: the top-level session that each works for
  #turns = new Map() // by the agent's id: the turn whose start the bridge has been told of
  #compacted = new Set() // the ids of the agents that have not had their recap yet
  #tools = null // a promise that resolves once the tools are registered

  constructor(ctx, config) {
    this.#ctx = ctx
    this.#bridge = new Bridge(config, this)
    this.#children = new Children(ctx, (params, signal) => this.#question(params, signal))
  }

  async open() {
    const ctx = this.#ctx
    ctx.effect(() => () => {
      this.#children.endAll('Stopped.')
      return this.#bridge.close()
    })
    ctx.systemPrompt.section({
      name,
      order: 2650,
      interpolate: false,
      text: ({ agent }) => this.#sessions.get(agent?.id)?.policy ?? '',
    })
    ctx.on('agent/created', ({ agent }) => this.#adopt(agent))
    ctx.on('agent/disposed', ({ agent }) => {
      for (const known of [this.#subagents, this.#turns, this.#compacted]) known.delete(agent.id)
      if (this.#sessions.delete(agent.id)) this.#ask('session/detach', { sessionId: agent.id })
    })
    ctx.on('agent/pre-step', (step, next) => this.#beforeStep(step, next))
    ctx.on('session/event', ({ header }, { type }) => {
      if (type === 'compaction/summary') this.#compacted.add(header.id)
    })
    ctx.on('agent/turn-stopping', (event) => this.#nudge(event))
    registerCommands(ctx)
    this.#bridge.start()
    await Promise.all([this.#tools, ...ctx.agents.list().map((agent) => this.#adopt(agent))])
  }

  started() {
    this.#tools ??= this.#registerTools()
    for (const session of this.#sessions.values()) this.#attach(session)
  }

  exited(error) {
    this.#warn(error)
    this.#children.endAll('Stopped: codex-workflow exited.')
    for (const session of this.#sessions.values()) {
      session.cwd = null
      session.submission?.answered.resolve()
    }
  }

  async notified(method, params) {
    const session = this.#sessions.get(params?.sessionId)
    try {
      if (session && method === 'session/message') await this.#wake(session, params)
      if (method === 'child/event') await this.#show(session, params)
    } catch (error) {
      this.#warn(error)
    }
  }

  async #adopt(agent) {
    const { origin, parentSession } = agent.session.header
    if (origin === 'subagent') {
      if (!isOurChild(agent)) this.#subagents.set(agent.id, this.#subagents.get(parentSession) ?? parentSession)
      return
    }
    const session = { agent, cwd: null, policy: '', woken: new Set(), submission: null, submitted: false }
    this.#sessions.set(agent.id, session)
    await this.#attach(session)
    await this.#tools
  }

  /** Attaches the session once, and again after a restart, a release or a change of its folder. */
  #attach(session) {
    const cwd = this.#folderOf(session.agent)
    if (cwd !== session.cwd) {
      session.cwd = cwd
      session.attached = Promise.all([
        this.#ask('session/attach', { sessionId: session.agent.id, cwd }),
        this.#ask('session/policy', { cwd }).then((policy) => (session.policy = policy?.text ?? session.policy)),
      ])
    }
    return session.attached
  }

  /** Gives the agent what it has yet to be told: an offered plan, its parent's plan, or its lost task. */
  async #beforeStep({ agent, turn }, next) {
    const session = this.#sessions.get(agent.id)
    const decision = await next()
    if (!(session || this.#subagents.has(agent.id)) || decision.kind === 'reject') return decision
    const texts = []
    if (session) await this.#attach(session)
    if (session && !session.begun) {
      session.begun = true
      texts.push(await this.#offerFor(agent).catch((error) => this.#warn(error)))
    }
    if (this.#turns.get(agent.id) !== turn) {
      this.#turns.set(agent.id, turn)
      texts.push((await this.#ask('session/turnStarting', { ...this.#idsOf(agent), cwd: this.#folderOf(agent) }))?.text)
    }
    if (this.#compacted.delete(agent.id)) texts.push((await this.#ask('session/recap', this.#idsOf(agent)))?.text)
    return { ...decision, messages: [...decision.messages, ...texts.filter(Boolean).map(notice)] }
  }

  /** In dsh a subagent has a session of its own. For the bridge it is an agent of its parent's. */
  #idsOf({ id }) {
    return this.#subagents.has(id) ? { sessionId: this.#subagents.get(id), agentId: id } : { sessionId: id }
  }

  async #offerFor(agent) {
    const cwd = this.#folderOf(agent)
    const listed = await this.#ask('workflow/list', { cwd, active: true })
    if (!listed) return
    await Promise.all(listed.workflows.map((workflow) => this.#release(workflow)))
    return (await this.#ask('session/attach', { sessionId: agent.id, cwd }))?.offer
  }

  /**
   * Detaches an idle session that has a plan, so that a new session can be offered that plan. Other hosts do this when
   * a session ends, but dsh's never end: the user just begins another. If the user returns to the old session, its next
   * step takes the plan back, unless another session has taken it.
   */
  async #release({ sessionId, mode, action }) {
    if (mode !== 'planned' || action === 'wait') return
    if (!(await this.#ctx.get('sessionPersistence').stat(sessionId))) return // another host owns that session
    const owner = this.#sessions.get(sessionId)
    if (owner && owner.agent.status !== 'idle') return
    if (owner) owner.cwd = null
    await this.#ask('session/detach', { sessionId })
  }

  async #question(params, signal) {
    const session = this.#sessions.get(params.sessionId)
    if (session) await this.#attach(session)
    const view = await this.#bridge.call('workflow/ask', params, signal)
    return view.answer ?? view.error?.message ?? 'There was no answer. Ask again.'
  }

  async #registerTools() {
    const listed = await this.#ask('tools/list', {})
    if (!listed) this.#tools = null // the next process is asked again
    for (const { name, description, inputSchema } of listed?.tools ?? []) {
      const { cwd, waitSeconds, ...properties } = inputSchema.properties
      const required = inputSchema.required ?? []
      const polls = name === 'codex_workflow_status'
      if (polls) properties.waitSeconds = waitSeconds
      const supplied = (agent) => ({
        agentId: undefined,
        ...this.#idsOf(agent),
        ...(cwd && !polls && { cwd: this.#folderOf(agent) }),
        ...(waitSeconds && !polls && { waitSeconds: name === SUBMIT && this.#sessions.has(agent.id) ? 0 : WAIT_SECONDS }),
      })
      this.#ctx.tools.register({
        name,
        description,
        parameters: { ...inputSchema, properties, required: required.filter((key) => key in properties) },
        output: { schema: {}, render: (_, view) => [{ type: 'text', text: JSON.stringify(view) }] },
        execute: (args, exec) => this.#execute(name, { ...args, ...supplied(exec.agent) }, exec),
      })
    }
  }

  async #execute(name, args, exec) {
    const session = this.#sessions.get(exec.agent.id)
    if (session) await this.#attach(session)
    const submission = session && name === SUBMIT && new Submission()
    if (submission) session.submission = submission
    const result = await callTool(this.#ctx, this.#bridge, { name, arguments: args }, exec)
    if (result.isError) {
      if (submission) submission.answered.resolve()
      throw new Error(result.content[0].text)
    }
    if (submission) {
      await patiently(submission.shown.promise, submission.answered.promise)
      session.submitted = true
      exec.concludeTurn()
    }
    return result.structuredContent
  }

  async #show(session, event) {
    if (event.type === 'activity') this.#children.activity(event)
    const submission = session?.submission
    if (event.type === 'end') await this.#children.end(event, submission && patiently(submission.answered.promise))
    if (event.type === 'start' && session) {
      await this.#children.start(session.agent, event).finally(() => submission?.shown.resolve())
    }
  }

  /** Starts a turn with a message. `woken` prevents a second turn if the bridge dies and sends it again. */
  async #wake(session, { sessionId, messageId, text }) {
    if (!session.woken.has(messageId)) {
      session.agent.followup(notice(text))
      session.woken.add(messageId)
    }
    session.submission?.answered.resolve()
    if (await this.#ask('session/ack', { sessionId, messageId })) session.woken.delete(messageId)
  }

  async #nudge({ agent, turn }) {
    const session = this.#sessions.get(agent.id)
    if (!(session || this.#subagents.has(agent.id))) return
    if (session?.submitted) return void (session.submitted = false) // we ended this turn ourselves
    const asked = this.#ask('session/turnStopping', { ...this.#idsOf(agent), turnId: turn, cwd: this.#folderOf(agent) })
    const [nudge] = await Promise.all([asked, session && this.#attach(session)])
    if (nudge?.text) agent.steer(notice(nudge.text))
  }

  /** Calls the bridge. Resolves to undefined if it refuses, dies or stays silent. */
  #ask(method, params) {
    return this.#bridge.call(method, params, AbortSignal.timeout(PATIENCE_MS)).catch((error) => this.#warn(error))
  }

  #folderOf({ session }) {
    return this.#ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd()
  }

  #warn(error) {
    this.#ctx.logger.warn(`${name}: ${error?.message}`)
  }
}

/**
 * Keeps a headless dsh from exiting during a submitted review. It exits once the session is idle and no child is
 * running. So the agent's turn ends only after the Reviewer's child has been `shown`, and that child ends only after
 * the verdict has `answered` the session by starting its next turn.
 */
class Submission {
  shown = Promise.withResolvers()
  answered = Promise.withResolvers()
}

const patiently = (...promises) => Promise.race([...promises, sleep(PATIENCE_MS, undefined, { ref: false })])
